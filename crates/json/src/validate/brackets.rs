//! Follows the brackets of a window, to tell which of its bytes are in an object.

use std::hint::select_unpredictable;

use fearless_simd::Simd;

use super::mask::{BLOCKS, Mask};
use super::{Nesting, bits};

/// A window's brackets, without those in strings.
pub(super) struct Brackets<S: Simd> {
    pub(super) openers: Mask<S>,
    pub(super) closers: Mask<S>,
    /// Of the brackets, these are the curly ones.
    pub(super) curly: Mask<S>,
}

impl<S: Simd> Brackets<S> {
    /// Reads `length` bytes that end in a comma, or fewer if `nesting` is closed before that. Gives
    /// how many, the nesting after them, and the bytes whose innermost container is an object.
    ///
    /// The stack costs a step for each bracket. So a container is pushed only when another opens in it,
    /// or if it is still open at the last comma.
    #[inline(always)]
    pub(super) fn follow(
        self,
        simd: S,
        mut length: usize,
        mut nesting: Nesting,
        max_stacked: usize,
    ) -> Option<(usize, Nesting, Mask<S>)> {
        let brackets = self.openers | self.closers;
        let in_unstacked = self.openers.advanced(1).through(!brackets);
        let in_unstacked_object = (self.openers & self.curly).advanced(1).through(!brackets);
        let pushes = (brackets | !Mask::first(simd, length - 1)) & in_unstacked & !self.closers;
        let changes = (pushes | (self.closers & !in_unstacked)) & Mask::first(simd, length);
        let starts_in_object = Mask::first(simd, nesting.is_in_object().into());

        let (pushes, objects) = (pushes.blocks(), in_unstacked_object.blocks());
        // The changes after which an object is on top of the stack.
        let mut to_object = [0; BLOCKS];
        'blocks: for (index, block) in changes.blocks().into_iter().enumerate() {
            let mut marks = 0;
            for bit in bits(block) {
                let pushed = nesting.opened(objects[index] >> bit & 1 != 0);
                let is_push = pushes[index] >> bit & 1 != 0;
                nesting = select_unpredictable(is_push, pushed, nesting.closed());
                if !nesting.is_within(max_stacked) {
                    to_object[index] = marks;
                    length = (nesting == Nesting::NONE).then_some(64 * index + bit + 1)?;
                    break 'blocks;
                }
                marks |= u64::from(nesting.is_in_object()) << bit;
            }
            to_object[index] = marks;
        }
        let under_object =
            (Mask::new(simd, &to_object).advanced(1) | starts_in_object).through(!changes);
        let in_object = in_unstacked_object | (under_object & !in_unstacked);
        Some((length, nesting, in_object))
    }
}
