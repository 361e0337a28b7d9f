//! The threads that carry a listener's connections.
//!
//! Each has a runtime of its own, so a call's task stays on one thread. In a shared runtime, its
//! state would follow it from one core's cache to another's.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{io, thread};

use tokio::runtime::{Builder, Handle};
use tokio_util::sync::CancellationToken;

use crate::{EXECUTOR_STOP_TIMEOUT, heap};

/// Dropping it ends the threads, and waits for them to drop their tasks, which may own processes.
pub(super) struct Workers {
    pub(super) runtimes: Vec<Handle>,
    stop: CancellationToken,
    /// Each thread sends its runtime, and keeps its sender until it ends.
    started: Receiver<io::Result<Handle>>,
}

/// A thread that is stuck must not keep the process from ending.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

impl Workers {
    /// The current thread is one of the `count`.
    pub(super) fn start(count: usize) -> io::Result<Self> {
        let (sender, started) = mpsc::channel();
        let mut workers = Self {
            runtimes: vec![Handle::current()],
            stop: CancellationToken::new(),
            started,
        };
        for sender in std::iter::repeat_n(sender, count.saturating_sub(1)) {
            let stop = workers.stop.clone();
            let thread = thread::Builder::new().name("worker".into());
            thread.spawn(move || work(&sender, &stop))?;
            let runtime = workers.started.recv().map_err(io::Error::other)?;
            workers.runtimes.push(runtime?);
        }
        Ok(workers)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.stop.cancel();
        let _ = self.started.recv_timeout(STOP_TIMEOUT);
    }
}

/// The runtime of one thread, the main one included.
pub(crate) fn executor() -> Builder {
    let mut builder = Builder::new_current_thread();
    // New connections and a stdio provider's replies come from other threads. By default, a busy
    // thread would give those one turn in 31.
    builder.global_queue_interval(2);
    builder
}

fn work(started: &Sender<io::Result<Handle>>, stop: &CancellationToken) {
    match executor().enable_all().build() {
        Ok(runtime) => {
            let _ = started.send(Ok(runtime.handle().clone()));
            runtime.block_on(stop.run_until_cancelled(heap::keep_trimming()));
            runtime.shutdown_timeout(EXECUTOR_STOP_TIMEOUT);
        }
        Err(error) => _ = started.send(Err(error)),
    }
}
