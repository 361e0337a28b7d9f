//! Checks many small elements at once.
//!
//! A window is the 512 bytes after a comma. Each class of byte in it is a [`Mask`], and a rule of the
//! grammar is checked for the whole window by comparing two of them. A window only ever accepts: what
//! it does not, the caller reads byte by byte.
//!
//! All that a window calls is inlined, or it would be compiled without the vector instructions.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

use super::mask::{BLOCKS, Mask};
use super::{Nesting, bits, scalar};

/// With the bytes in which a literal or an escape that starts at its end goes on.
type Window = [u8; 64 * BLOCKS + 5];

/// Where each class of byte is, whether or not in a string.
#[derive(Default)]
struct Classes {
    quotes: [u64; BLOCKS],
    backslashes: [u64; BLOCKS],
    controls: [u64; BLOCKS],
    spaces: [u64; BLOCKS],
    commas: [u64; BLOCKS],
    colons: [u64; BLOCKS],
    openers: [u64; BLOCKS],
    closers: [u64; BLOCKS],
    /// Of the brackets, these are the curly ones.
    curly: [u64; BLOCKS],
    digits: [u64; BLOCKS],
    zeros: [u64; BLOCKS],
    minuses: [u64; BLOCKS],
    points: [u64; BLOCKS],
    /// The starts of `true` and `null`.
    short_literals: [u64; BLOCKS],
    falses: [u64; BLOCKS],
}

/// Checks elements from `at`, which follows a comma. Stops after a comma, or after the bracket that
/// closes all of `nesting`, and gives that offset with the nesting there.
pub(super) fn skip_elements(
    level: Level,
    text: &[u8],
    mut at: usize,
    mut nesting: Nesting,
    max_depth: usize,
) -> (usize, Nesting) {
    dispatch!(level, simd => {
        while nesting != Nesting::NONE
            && let Some(window) = text.get(at..).and_then(<[u8]>::first_chunk)
            && let Some((length, after)) = check(simd, window, nesting, max_depth)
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
    mut nesting: Nesting,
    max_depth: usize,
) -> Option<(usize, Nesting)> {
    let mut classes = Classes::of(simd, window);
    if !Mask::new(simd, &classes.backslashes).is_empty() {
        classes.read_escapes(simd, window)?;
    }
    let quotes = Mask::new(simd, &classes.quotes);
    let string_starts = quotes & quotes.between_pairs();
    let strings = quotes | quotes.between_pairs();
    let commas = Mask::new(simd, &classes.commas) & !strings;
    let colons = Mask::new(simd, &classes.colons) & !strings;
    let spaces = Mask::new(simd, &classes.spaces) & !strings;
    let openers = Mask::new(simd, &classes.openers) & !strings;
    let closers = Mask::new(simd, &classes.closers) & !strings;
    let unquoted = !(strings | commas | colons | spaces | openers | closers);
    let first = Mask::first(simd, 1);

    let mut length = commas.last()? + 1;
    let starts_in_object = Mask::first(simd, nesting.is_in_object().into());
    let brackets = (openers | closers) & Mask::first(simd, length);
    // The brackets after which the innermost container is an object.
    let mut into_object = [0; BLOCKS];
    'blocks: for (index, block) in brackets.blocks().into_iter().enumerate() {
        let mut marks = 0;
        for bit in bits(block) {
            let opened = nesting.opened(classes.curly[index] >> bit & 1 != 0);
            let is_opener = classes.openers[index] >> bit & 1 != 0;
            nesting = select_unpredictable(is_opener, opened, nesting.closed());
            if !nesting.is_within(max_depth) {
                into_object[index] = marks;
                length = (nesting == Nesting::NONE).then_some(64 * index + bit + 1)?;
                break 'blocks;
            }
            marks |= u64::from(nesting.is_in_object()) << bit;
        }
        into_object[index] = marks;
    }
    let in_object =
        (Mask::new(simd, &into_object).advanced(1) | starts_in_object).through(!brackets);

    let unquoted_starts = unquoted & !unquoted.advanced(1);
    let after_separators = ((commas | colons).advanced(1) | first).past(spaces);
    let elements = ((commas | openers).advanced(1) | first).past(spaces) & !closers;
    let keys = elements & in_object;
    let (misspelt, exponents) = classes.check_unquoted(simd, unquoted, unquoted_starts);
    // A value or a key starts where one is due, and nowhere else.
    let faults = ((after_separators | elements) ^ (string_starts | unquoted_starts | openers))
        | (keys & !string_starts)
        | (keys.past(strings | spaces) ^ colons)
        | (closers & (Mask::new(simd, &classes.curly) ^ in_object))
        | (strings & Mask::new(simd, &classes.controls))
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

impl Classes {
    #[inline(always)]
    fn of<S: Simd>(simd: S, window: &Window) -> Self {
        let mut classes = Self::default();
        for index in 0..BLOCKS {
            let block = &window[64 * index..];
            let bytes = u8x64::from_slice(simd, &block[..64]);
            // Curly brackets differ from square ones in this one bit.
            let folded = bytes | 0x20;
            let breaks = bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r') | bytes.simd_eq(b'\t');
            classes.quotes[index] = bytes.simd_eq(b'"').to_bitmask();
            classes.backslashes[index] = bytes.simd_eq(b'\\').to_bitmask();
            classes.controls[index] = bytes.simd_lt(b' ').to_bitmask();
            classes.spaces[index] = (bytes.simd_eq(b' ') | breaks).to_bitmask();
            classes.commas[index] = bytes.simd_eq(b',').to_bitmask();
            classes.colons[index] = bytes.simd_eq(b':').to_bitmask();
            classes.openers[index] = folded.simd_eq(b'{').to_bitmask();
            classes.closers[index] = folded.simd_eq(b'}').to_bitmask();
            classes.curly[index] = folded.simd_eq(bytes).to_bitmask();
            classes.digits[index] = (bytes - b'0').simd_lt(10).to_bitmask();
            classes.zeros[index] = bytes.simd_eq(b'0').to_bitmask();
            classes.minuses[index] = bytes.simd_eq(b'-').to_bitmask();
            classes.points[index] = bytes.simd_eq(b'.').to_bitmask();
            let short = differences(simd, block, b"true").min(differences(simd, block, b"null"));
            classes.short_literals[index] = short.simd_eq(0).to_bitmask();
            classes.falses[index] = differences(simd, block, b"false").simd_eq(0).to_bitmask();
        }
        classes
    }

    /// Checks each escape, and takes the quotes that are escaped out of their class.
    #[inline(always)]
    fn read_escapes<S: Simd>(&mut self, simd: S, window: &Window) -> Option<()> {
        let mut done = 0;
        for start in Mask::new(simd, &self.backslashes).positions() {
            if start >= done {
                done = start + scalar::escape_length(window.get(start..)?)?;
                if let Some(block) = self.quotes.get_mut((start + 1) / 64) {
                    *block &= !(1 << ((start + 1) % 64));
                }
            }
        }
        Some(())
    }

    /// Marks the faults in literals and numbers, and what follows a number's digits, which has to be an exponent.
    #[inline(always)]
    fn check_unquoted<S: Simd>(
        &self,
        simd: S,
        unquoted: Mask<S>,
        starts: Mask<S>,
    ) -> (Mask<S>, Mask<S>) {
        let short_literals = starts & Mask::new(simd, &self.short_literals);
        let falses = starts & Mask::new(simd, &self.falses);
        let after_literals = short_literals.advanced(4) | falses.advanced(5);

        let digits = Mask::new(simd, &self.digits);
        let numbers = starts & !(short_literals | falses);
        let signs = numbers & Mask::new(simd, &self.minuses);
        let integers = (numbers ^ signs) | signs.advanced(1);
        let after_leading_zeros = (integers & Mask::new(simd, &self.zeros)).advanced(1);
        let after_integers = integers.past(digits);
        let points = after_integers & Mask::new(simd, &self.points);
        let fractions = points.advanced(1);
        let after_digits = (after_integers ^ points) | fractions.past(digits);

        let faults = (after_literals & unquoted)
            | ((integers | fractions) & !digits)
            | (after_leading_zeros & digits);
        (faults, after_digits & unquoted)
    }
}

/// Zero for each of a block's bytes at which `word` starts.
#[inline(always)]
fn differences<S: Simd, const N: usize>(simd: S, block: &[u8], word: &[u8; N]) -> u8x64<S> {
    let mut differences = u8x64::splat(simd, 0);
    for (offset, &letter) in word.iter().enumerate() {
        differences |= u8x64::from_slice(simd, &block[offset..offset + 64]) ^ letter;
    }
    differences
}
