//! A window's bytes, turned into one [`Mask`] for each of their eight bits.
//!
//! A test for a byte is then a few operations for the whole window, most of which the tests share.
//! Everything here is inlined, or it would be compiled without the caller's vector instructions.

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u64x8};

use super::mask::{BLOCKS, Mask};

/// The lowest bit's mask comes first.
#[derive(Clone, Copy)]
pub(super) struct Planes<S: Simd>([Mask<S>; 8]);

impl<S: Simd> Planes<S> {
    /// Of the first 512 bytes. Only for a little-endian processor.
    #[inline(always)]
    pub(super) fn of(simd: S, bytes: &[u8]) -> Self {
        let mut rows = [u8x64::splat(simd, 0); BLOCKS];
        for (row, block) in rows.iter_mut().zip(bytes.as_chunks().0) {
            *row = u8x64::load_array_ref(simd, block);
        }
        // Row `i` gets every eighth byte from the `i`th on, so that a column holds eight neighbours.
        let mut rows = as_words(deal(deal(deal(rows))));
        // Each column is a square of bits, which these mirror in its diagonal.
        swap_bits(&mut rows, 1, 0x5555_5555_5555_5555);
        swap_bits(&mut rows, 2, 0x3333_3333_3333_3333);
        swap_bits(&mut rows, 4, 0x0f0f_0f0f_0f0f_0f0f);
        Self(rows.map(Mask))
    }

    /// Marks each `byte`.
    #[inline(always)]
    pub(super) fn equal(self, byte: u8) -> Mask<S> {
        self.alike(byte, 4, 8) & self.alike(byte, 0, 4)
    }

    /// Marks the bytes below a space.
    #[inline(always)]
    pub(super) fn controls(self) -> Mask<S> {
        self.alike(0, 5, 8)
    }

    #[inline(always)]
    pub(super) fn digits(self) -> Mask<S> {
        self.alike(b'0', 4, 8) & (self.alike(b'0', 3, 4) | self.alike(b'8', 1, 4))
    }

    /// Marks the bytes whose bits from `low` up to, but without, `high` are those of `byte`.
    #[inline(always)]
    fn alike(self, byte: u8, low: usize, high: usize) -> Mask<S> {
        let everywhere = self.0[0] | !self.0[0];
        let mut alike = everywhere;
        for bit in low..high {
            alike = alike
                & if byte >> bit & 1 == 1 {
                    self.0[bit]
                } else {
                    !self.0[bit]
                };
        }
        alike
    }
}

/// Puts the bytes at even places in the first four rows, and the others in the last four.
#[inline(always)]
fn deal<S: Simd>(rows: [u8x64<S>; BLOCKS]) -> [u8x64<S>; BLOCKS] {
    let mut dealt = rows;
    for pair in 0..BLOCKS / 2 {
        (dealt[pair], dealt[pair + BLOCKS / 2]) = rows[2 * pair].deinterleave(rows[2 * pair + 1]);
    }
    dealt
}

#[inline(always)]
fn as_words<S: Simd>(rows: [u8x64<S>; BLOCKS]) -> [u64x8<S>; BLOCKS] {
    let mut words = [rows[0].bitcast(); BLOCKS];
    for (word, row) in words.iter_mut().zip(rows) {
        *word = row.bitcast();
    }
    words
}

/// In each two rows that are `distance` apart, swaps the second's `low` bits with the first's others.
#[inline(always)]
fn swap_bits<S: Simd>(rows: &mut [u64x8<S>; BLOCKS], distance: usize, low: u64) {
    for first in 0..BLOCKS {
        if first & distance == 0 {
            let (a, b) = (rows[first], rows[first + distance]);
            rows[first] = a & low | b << distance as u32 & !low;
            rows[first + distance] = a >> distance as u32 & low | b & !low;
        }
    }
}
