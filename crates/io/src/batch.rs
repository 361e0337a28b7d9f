//! The sockets that hold bytes back, until their thread has run the tasks that are ready.

use std::cell::Cell;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::runtime::{Handle, Id, RuntimeFlavor};

use crate::writer::Writer;

/// Sends when it is dropped, so that nothing stays behind if its runtime ends first.
#[derive(Default)]
struct Batch(Mutex<Vec<Weak<Writer>>>);

thread_local! {
    /// This thread's open batch, and the runtime that will send it. A thread may drive several in turn.
    static OPEN: Cell<Option<(Id, Weak<Batch>)>> = const { Cell::new(None) };
}

/// Has `writer` send what it holds, once the tasks that are ready have had their turn.
pub(crate) fn add(writer: &Arc<Writer>) {
    let runtime = Handle::try_current().ok();
    match runtime.and_then(|runtime| OPEN.try_with(|open| join(open, &runtime)).ok()) {
        Some(batch) => batch.0.lock().push(Arc::downgrade(writer)),
        None => writer.send(),
    }
}

/// The open batch of `runtime`, or else a new one.
fn join(open: &Cell<Option<(Id, Weak<Batch>)>>, runtime: &Handle) -> Arc<Batch> {
    let own = open.take().filter(|(id, _)| *id == runtime.id());
    let batch = own.and_then(|(_, batch)| batch.upgrade());
    let batch = batch.unwrap_or_else(|| start(runtime));
    open.set(Some((runtime.id(), Arc::downgrade(&batch))));
    batch
}

fn start(runtime: &Handle) -> Arc<Batch> {
    let batch = Arc::<Batch>::default();
    let held = batch.clone();
    // With several threads, a new task runs before those that were ready, and not after them.
    let runs_first = runtime.runtime_flavor() != RuntimeFlavor::CurrentThread;
    runtime.spawn(async move {
        if runs_first {
            tokio::task::yield_now().await;
        }
        drop(held);
    });
    batch
}

impl Drop for Batch {
    fn drop(&mut self) {
        for writer in self.0.get_mut().iter().filter_map(Weak::upgrade) {
            writer.send();
        }
    }
}
