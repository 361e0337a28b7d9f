//! Checks many small elements at once.
//!
//! A window is the 512 bytes after a comma. Each class of byte in it is a [`Mask`], and a rule of the
//! grammar is checked for the whole window by comparing two of them. A window only ever accepts: what
//! it does not, the caller reads byte by byte.
//!
//! All that a window calls is inlined, or it would be compiled without the vector instructions.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::brackets::Brackets;
use super::mask::{BLOCKS, Mask};
use super::planes::Planes;
use super::{Nesting, scalar};

/// With the bytes in which an escape that starts at its end goes on.
type Window = [u8; 64 * BLOCKS + 5];

/// Checks elements from `at`, which follows a comma. Stops after a comma, or after the bracket that
/// closes all of `nesting`, and gives that offset with the nesting there.
pub(super) fn skip_elements(
    level: Level,
    text: &[u8],
    mut at: usize,
    mut nesting: Nesting,
    max_depth: usize,
) -> (usize, Nesting) {
    // A container that holds no other is one deeper than the stack shows.
    let max_stacked = max_depth.saturating_sub(1);
    dispatch!(level, simd => {
        while cfg!(target_endian = "little") && nesting.is_within(max_stacked)
            && let Some(window) = text.get(at..).and_then(<[u8]>::first_chunk)
            && let Some((length, after)) = check(simd, window, nesting, max_stacked)
        {
            at += length;
            nesting = after;
        }
        (at, nesting)
    })
}

#[inline(always)]
fn check<S: Simd>(
    simd: S,
    window: &Window,
    nesting: Nesting,
    max_stacked: usize,
) -> Option<(usize, Nesting)> {
    let bytes = Planes::of(simd, window);
    let mut quotes = bytes.equal(b'"');
    if !bytes.equal(b'\\').is_empty() {
        quotes = quotes & !escaped(simd, window, bytes.equal(b'\\'))?;
    }
    let string_starts = quotes & quotes.between_pairs();
    let strings = quotes | quotes.between_pairs();
    let breaks = bytes.equal(b'\n') | bytes.equal(b'\r') | bytes.equal(b'\t');
    let commas = bytes.equal(b',') & !strings;
    let colons = bytes.equal(b':') & !strings;
    let spaces = (bytes.equal(b' ') | breaks) & !strings;
    let openers = (bytes.equal(b'{') | bytes.equal(b'[')) & !strings;
    let closers = (bytes.equal(b'}') | bytes.equal(b']')) & !strings;
    let curly = bytes.equal(b'{') | bytes.equal(b'}');
    let unquoted = !(strings | commas | colons | spaces | openers | closers);
    let first = Mask::first(simd, 1);

    let brackets = Brackets {
        openers,
        closers,
        curly,
    };
    let (length, nesting, in_object) =
        brackets.follow(simd, commas.last()? + 1, nesting, max_stacked)?;

    let unquoted_starts = unquoted & !unquoted.advanced(1);
    let after_separators = ((commas | colons).advanced(1) | first).past(spaces);
    let elements = ((commas | openers).advanced(1) | first).past(spaces) & !closers;
    let (misspelt, exponents) = check_unquoted(bytes, unquoted, unquoted_starts);
    let keys = elements & in_object;
    // A value or a key starts where one is due, and nowhere else.
    let faults = ((after_separators | elements) ^ (string_starts | unquoted_starts | openers))
        | (keys & !string_starts)
        | (keys.past(strings | spaces) ^ colons)
        | (closers & (curly ^ in_object))
        | (strings & bytes.controls())
        | misspelt;
    let checked = Mask::first(simd, length);
    if !(faults & checked).is_empty() {
        return None;
    }
    if !(exponents & checked).is_empty() {
        for start in (exponents & checked).positions() {
            let end = scalar::exponent_end(window, start).ok()?;
            b",]} \t\n\r".contains(window.get(end)?).then_some(())?;
        }
    }
    Some((length, nesting))
}

/// Checks each escape, and marks the byte after its backslash.
#[inline(always)]
fn escaped<S: Simd>(simd: S, window: &Window, backslashes: Mask<S>) -> Option<Mask<S>> {
    let mut starts = [0; BLOCKS];
    let mut done = 0;
    for start in backslashes.positions() {
        if start >= done {
            done = start + scalar::escape_length(window.get(start..)?)?;
            *starts.get_mut(start / 64)? |= 1 << (start % 64);
        }
    }
    Some(Mask::new(simd, &starts).advanced(1))
}

/// Marks the faults in literals and numbers, and what follows a number's digits, which has to be an exponent.
#[inline(always)]
fn check_unquoted<S: Simd>(
    bytes: Planes<S>,
    unquoted: Mask<S>,
    starts: Mask<S>,
) -> (Mask<S>, Mask<S>) {
    let misspelt = check_literal(bytes, unquoted, starts, b"true")
        | check_literal(bytes, unquoted, starts, b"false")
        | check_literal(bytes, unquoted, starts, b"null");

    let digits = bytes.digits();
    let numbers = starts & !(bytes.equal(b't') | bytes.equal(b'f') | bytes.equal(b'n'));
    let signs = numbers & bytes.equal(b'-');
    let integers = (numbers ^ signs) | signs.advanced(1);
    let after_leading_zeros = (integers & bytes.equal(b'0')).advanced(1);
    let after_integers = integers.past(digits);
    let points = after_integers & bytes.equal(b'.');
    let fractions = points.advanced(1);
    let after_digits = (after_integers ^ points) | fractions.past(digits);

    let faults = misspelt | ((integers | fractions) & !digits) | (after_leading_zeros & digits);
    (faults, after_digits & unquoted)
}

/// Marks where what starts with the first letter of `word` is not just that word.
#[inline(always)]
fn check_literal<S: Simd, const N: usize>(
    bytes: Planes<S>,
    unquoted: Mask<S>,
    starts: Mask<S>,
    word: &[u8; N],
) -> Mask<S> {
    let starts = starts & bytes.equal(word[0]);
    let mut faults = starts.advanced(N as u32) & unquoted;
    for (offset, &letter) in (1..).zip(&word[1..]) {
        faults = faults | (starts.advanced(offset) & !bytes.equal(letter));
    }
    faults
}
