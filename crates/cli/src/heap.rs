//! The allocator, and the return of its free memory to the system.

use std::convert::Infallible;
use std::time::Duration;

use mimalloc::MiMalloc;

/// A call allocates some sixty times, on which glibc's allocator spends a sixth of its CPU.
#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

const TRIM_INTERVAL: Duration = Duration::from_secs(4);

/// Gives free pages back every few seconds, for as long as it is polled. By itself mimalloc does so
/// only while it is in use, so a burst's memory would stay resident for as long as all is quiet.
pub(crate) async fn keep_trimming() -> Infallible {
    loop {
        tokio::time::sleep(TRIM_INTERVAL).await;
        mimalloc::collect(true);
    }
}

/// For the end of the process, at which mimalloc would give its pages back range by range.
pub(crate) fn stop_trimming() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
}
