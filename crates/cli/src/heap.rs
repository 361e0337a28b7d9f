//! Gives free memory back to the system.

use std::convert::Infallible;
use std::time::Duration;

const TRIM_INTERVAL: Duration = Duration::from_secs(4);

/// Gives the allocator's free pages back every few seconds, for as long as it is polled.
///
/// By itself glibc gives back only the end of its heap, so one small block that outlives a burst keeps
/// all of that burst's memory resident. With another C library this does nothing.
pub(crate) async fn keep_trimming() -> Infallible {
    loop {
        tokio::time::sleep(TRIM_INTERVAL).await;
        trim();
    }
}

/// Has all threads allocate from the main heap, which is the only one whose end can be trimmed. Each
/// other one may keep tens of MiB. For a process with few busy threads, to call before it starts any.
#[cfg_attr(
    all(target_os = "linux", target_env = "gnu"),
    expect(unsafe_code, reason = "std has no such call")
)]
pub(crate) fn use_one_heap() {
    // SAFETY: it takes no pointer, and only sets a number that `malloc` reads.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        nix::libc::mallopt(nix::libc::M_ARENA_MAX, 1);
    }
}

#[cfg_attr(
    all(target_os = "linux", target_env = "gnu"),
    expect(unsafe_code, reason = "std has no such call")
)]
fn trim() {
    // SAFETY: it takes no pointer, and locks each heap as `malloc` does.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
