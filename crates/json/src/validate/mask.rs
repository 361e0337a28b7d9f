//! One bit for each byte of a window.
//!
//! Everything here is inlined, or it would be compiled without the caller's vector instructions.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use fearless_simd::prelude::*;
use fearless_simd::{mask64x8, u64x8};

/// A window has this many blocks of 64 bytes.
pub(super) const BLOCKS: usize = 8;

/// A number of 512 bits, whose lowest is for the first byte. Each lane is for one block.
#[derive(Clone, Copy)]
pub(super) struct Mask<S: Simd>(pub(super) u64x8<S>);

impl<S: Simd> Mask<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, blocks: &[u64; BLOCKS]) -> Self {
        Self(u64x8::load_array_ref(simd, blocks))
    }

    /// Marks the first `count` bytes.
    #[inline(always)]
    pub(super) fn first(simd: S, count: usize) -> Self {
        let indices = u64x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]);
        let [all, part, none] = [u64::MAX, (1 << (count % 64)) - 1, 0];
        let last = (count / 64) as u64;
        let rest =
            (indices.simd_eq(last)).select(u64x8::splat(simd, part), u64x8::splat(simd, none));
        Self(indices.simd_lt(last).select(u64x8::splat(simd, all), rest))
    }

    #[inline(always)]
    pub(super) fn blocks(self) -> [u64; BLOCKS] {
        self.0.to_array()
    }

    #[inline(always)]
    pub(super) fn is_empty(self) -> bool {
        self.0.simd_eq(0).all_true()
    }

    /// The positions of the marks, lowest first.
    #[inline(always)]
    pub(super) fn positions(self) -> impl Iterator<Item = usize> {
        let blocks = self.blocks().into_iter().enumerate();
        blocks.flat_map(|(index, block)| super::bits(block).map(move |bit| 64 * index + bit))
    }

    #[inline(always)]
    pub(super) fn last(self) -> Option<usize> {
        let index = self.0.simd_ne(0).to_bitmask().checked_ilog2()? as usize;
        Some(64 * index + self.blocks().get(index)?.checked_ilog2()? as usize)
    }

    /// Moves each mark `count` bytes on, for a count below 64.
    #[inline(always)]
    pub(super) fn advanced(self, count: u32) -> Self {
        Self(self.0 << count | self.0.shift_elements_right::<1>(0) >> (64 - count))
    }

    /// Moves each mark that stands in one of `runs` to the byte after that run, as a carry does.
    #[inline(always)]
    pub(super) fn past(self, runs: Self) -> Self {
        self.plus(runs) & !runs
    }

    /// Marks the bytes that [`past`](Self::past) moves over, and those where it ends.
    #[inline(always)]
    pub(super) fn through(self, runs: Self) -> Self {
        self.plus(runs) ^ runs
    }

    /// Marks the bytes from the first of each two marks up to, but without, the second.
    #[inline(always)]
    pub(super) fn between_pairs(self) -> Self {
        let mut parity = self.0;
        for shift in [1, 2, 4, 8, 16, 32] {
            parity ^= parity << shift;
        }
        let mut odd_blocks = parity.simd_gt(u64::MAX >> 1).to_bitmask();
        for shift in [1, 2, 4] {
            odd_blocks ^= odd_blocks << shift;
        }
        Self(mask64x8::from_bitmask(parity.simd, odd_blocks << 1).select(!parity, parity))
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        let sums = self.0 + other.0;
        let overflowed = sums.simd_lt(self.0).to_bitmask();
        let full = sums.simd_eq(u64::MAX).to_bitmask();
        let carries = ((overflowed << 1) + full) ^ full;
        Self(mask64x8::from_bitmask(sums.simd, carries).select(sums + 1, sums))
    }
}

macro_rules! bitwise {
    ($($operator:ident::$method:ident),*) => {$(
        impl<S: Simd> $operator for Mask<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}

bitwise!(BitAnd::bitand, BitOr::bitor, BitXor::bitxor);

impl<S: Simd> Not for Mask<S> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}
