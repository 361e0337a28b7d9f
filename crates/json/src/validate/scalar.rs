//! Strings, numbers, `true`, `false` and `null`.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64};

use super::bits;
use crate::ScanError;

#[inline(always)]
pub(super) fn end(level: Level, text: &[u8], at: usize) -> Result<usize, ScanError> {
    match text.get(at..) {
        Some([b'"', ..]) => string_end(level, text, at),
        Some([b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..]) => Ok(at + 4),
        Some([b'f', b'a', b'l', b's', b'e', ..]) => Ok(at + 5),
        _ => number_end(text, at),
    }
}

/// Most strings are short and have no escape, and one vector finds their end.
#[inline(always)]
pub(super) fn string_end(level: Level, text: &[u8], at: usize) -> Result<usize, ScanError> {
    let Some([b'"', rest @ ..]) = text.get(at..) else {
        return Err(ScanError::Syntax(at));
    };
    let plain = match rest.first_chunk() {
        // With the instructions that every processor has, since those need no call.
        Some(chunk) => dispatch!(Level::baseline(), simd => {
            let bytes = u8x16::load_array_ref(simd, chunk);
            let specials = bytes.simd_lt(b' ') | bytes.simd_eq(b'"') | bytes.simd_eq(b'\\');
            specials.to_bitmask().trailing_zeros().min(16) as usize
        }),
        None => rest
            .iter()
            .take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\'))
            .count(),
    };
    match rest.get(plain) {
        Some(b'"') => Ok(at + plain + 2),
        _ => long_string_end(level, text, at + plain + 1),
    }
}

/// Goes by blocks of 64 bytes, and looks only at those bytes that do not stand for themselves.
#[inline(never)]
fn long_string_end(level: Level, text: &[u8], mut block: usize) -> Result<usize, ScanError> {
    dispatch!(level, simd => loop {
        let rest = text.get(block..).unwrap_or_default();
        let bytes = match rest.first_chunk() {
            Some(chunk) => u8x64::load_array_ref(simd, chunk),
            None => u8x64::load_array(simd, padded(rest)),
        };
        let backslashes = bytes.simd_eq(b'\\').to_bitmask();
        let enders = (bytes.simd_lt(b' ') | bytes.simd_eq(b'"')).to_bitmask();
        // Text has a `\n` in most blocks. Such a pair is in order, whether or not its backslash is itself escaped.
        let line_ends = backslashes & bytes.simd_eq(b'n').to_bitmask() >> 1;
        let mut done = 0;
        for offset in bits(enders | backslashes & !line_ends) {
            if offset >= done {
                done = offset + match rest.get(offset..) {
                    Some([b'"', ..]) => return Ok(block + offset + 1),
                    escape => escape.and_then(escape_length).ok_or(ScanError::Syntax(block + offset))?,
                };
            }
        }
        block += done.max(64);
    })
}

#[inline(always)]
pub(super) fn escape_length(text: &[u8]) -> Option<usize> {
    match text.strip_prefix(b"\\")? {
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Some(2),
        [b'u', rest @ ..] if rest.get(..4)?.iter().all(u8::is_ascii_hexdigit) => Some(6),
        _ => None,
    }
}

/// The end of the text reads as control characters, at which a string fails.
fn padded(rest: &[u8]) -> [u8; 64] {
    let mut block = [0; 64];
    for (to, from) in block.iter_mut().zip(rest) {
        *to = *from;
    }
    block
}

#[inline(always)]
fn number_end(text: &[u8], mut at: usize) -> Result<usize, ScanError> {
    at += usize::from(text.get(at) == Some(&b'-'));
    at = match text.get(at) {
        Some(b'0') => at + 1,
        _ => digits_end(text, at)?,
    };
    if text.get(at) == Some(&b'.') {
        at = digits_end(text, at + 1)?;
    }
    exponent_end(text, at)
}

/// `at` itself if no exponent starts there.
#[inline(always)]
pub(super) fn exponent_end(text: &[u8], at: usize) -> Result<usize, ScanError> {
    match text.get(at..) {
        Some([b'e' | b'E', b'+' | b'-', ..]) => digits_end(text, at + 2),
        Some([b'e' | b'E', ..]) => digits_end(text, at + 1),
        _ => Ok(at),
    }
}

#[inline(always)]
fn digits_end(text: &[u8], start: usize) -> Result<usize, ScanError> {
    let mut at = start;
    while text.get(at).is_some_and(u8::is_ascii_digit) {
        at += 1;
    }
    if at == start {
        return Err(ScanError::Syntax(at));
    }
    Ok(at)
}
