//! Finds where a JSON value ends, and checks its grammar on the way.

mod brackets;
mod mask;
mod nesting;
mod planes;
mod scalar;
#[cfg(test)]
mod tests;
mod window;

use fearless_simd::Level;

use self::nesting::Nesting;
use crate::{MAX_DEPTH, ScanError};

/// A window costs about as much as reading this many bytes one by one. So that much is read before
/// the first, which spares small values, and after one that got nowhere.
const BYTES_BEFORE_WINDOW: usize = 128;

/// The offset after the value that starts at `at`.
#[inline]
pub(crate) fn value_end(text: &[u8], at: usize) -> Result<usize, ScanError> {
    match text.get(at) {
        Some(b'{' | b'[') => container_end(Level::new(), text, at, MAX_DEPTH),
        _ => scalar::end(Level::new(), text, at),
    }
}

/// The offset after the string that starts at `at`.
pub(crate) fn string_end(text: &[u8], at: usize) -> Result<usize, ScanError> {
    scalar::string_end(Level::new(), text, at)
}

#[inline(always)]
pub(crate) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\t' | b'\n' | b'\r')) {
        at += 1;
    }
    at
}

/// `level` is the set of vector instructions to use.
fn container_end(
    level: Level,
    text: &[u8],
    mut at: usize,
    max_depth: usize,
) -> Result<usize, ScanError> {
    let capacity = max_depth.min(Nesting::CAPACITY);
    let mut nesting = Nesting::NONE;
    let mut windows_from = at + BYTES_BEFORE_WINDOW;
    loop {
        at = skip_space(text, at);
        at = match text.get(at) {
            Some(b'{' | b'[') if nesting.depth() == max_depth => return Err(ScanError::Depth),
            Some(b'{' | b'[') if nesting.depth() == capacity => {
                container_end(level, text, at, max_depth - capacity)?
            }
            Some(&opener @ (b'{' | b'[')) => {
                nesting = nesting.opened(opener == b'{');
                at = skip_space(text, at + 1);
                if text.get(at) != Some(&nesting.closer()) {
                    at = value_start(level, text, at, nesting)?;
                    continue;
                }
                at
            }
            _ => scalar::end(level, text, at)?,
        };
        at = skip_space(text, at);
        while text.get(at) == Some(&nesting.closer()) {
            nesting = nesting.closed();
            if nesting == Nesting::NONE {
                return Ok(at + 1);
            }
            at = skip_space(text, at + 1);
        }
        if text.get(at) != Some(&b',') {
            return Err(ScanError::Syntax(at));
        }
        at += 1;
        if at >= windows_from {
            (at, nesting) = window::skip_elements(level, text, at, nesting, capacity);
            if nesting == Nesting::NONE {
                return Ok(at);
            }
            windows_from = at + BYTES_BEFORE_WINDOW;
        }
        at = value_start(level, text, at, nesting)?;
    }
}

/// Skips the key, if the element at `at` is an object's member.
#[inline(always)]
fn value_start(level: Level, text: &[u8], at: usize, nesting: Nesting) -> Result<usize, ScanError> {
    if !nesting.is_in_object() {
        return Ok(at);
    }
    let at = skip_space(text, scalar::string_end(level, text, skip_space(text, at))?);
    match text.get(at) {
        Some(b':') => Ok(at + 1),
        _ => Err(ScanError::Syntax(at)),
    }
}

/// The positions of a mask's set bits, lowest first.
#[inline(always)]
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}
