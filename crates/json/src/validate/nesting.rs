//! The arrays and objects that are open.

/// A stack of bits under a leading one, with the innermost lowest. An object's bit is set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Nesting(u64);

impl Nesting {
    pub(super) const NONE: Self = Self(1);
    /// One level less than the bits hold, so that a window can open one too many and then notice.
    pub(super) const CAPACITY: usize = 62;

    pub(super) fn opened(self, is_object: bool) -> Self {
        Self(self.0 << 1 | u64::from(is_object))
    }

    pub(super) fn closed(self) -> Self {
        Self(self.0 >> 1)
    }

    pub(super) fn depth(self) -> usize {
        (self.0 | 1).ilog2() as usize
    }

    /// Whether the depth is from 1 to `max`, which is at most the capacity.
    pub(super) fn is_within(self, max: usize) -> bool {
        self.0.wrapping_sub(2) < (2_u64 << max).wrapping_sub(2)
    }

    pub(super) fn is_in_object(self) -> bool {
        self.0 & 1 != 0
    }

    pub(super) fn closer(self) -> u8 {
        if self.is_in_object() { b'}' } else { b']' }
    }
}
