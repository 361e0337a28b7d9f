//! Puts a large future on the heap without copying it there.

use std::pin::Pin;

/// As `Box::pin(make())`. That builds the future on the stack and copies all of it, though a future
/// that has not begun is mostly empty room. With the box made first, only its captures are written.
#[inline(always)]
pub(crate) fn boxed<F: Future>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::into_pin(Box::write(Box::new_uninit(), make()))
}
