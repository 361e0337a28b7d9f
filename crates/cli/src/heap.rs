//! The allocator, and the return of its free memory to the system.

use std::cell::Cell;
use std::convert::Infallible;
use std::time::{Duration, Instant};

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

/// For a worker that is about to sleep. Each thread has pages of its own, which only it can give back.
pub(crate) fn trim_if_due() {
    thread_local!(static TRIMMED: Cell<Instant> = Cell::new(Instant::now()));
    if TRIMMED.get().elapsed() >= TRIM_INTERVAL / 4 {
        mimalloc::collect(true);
        TRIMMED.set(Instant::now());
    }
}

/// For the end of the process, at which mimalloc would give its pages back range by range.
pub(crate) fn stop_trimming() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, -1);
}
