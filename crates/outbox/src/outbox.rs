//! Messages on their way to one client, in order, in bounded memory.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Buf;
use parking_lot::Mutex;
use tokio::sync::Notify;

use toolrail_wire::{Encoded, Framing, Message};

/// A queue with one reader, who takes all that it holds at once.
///
/// Nothing that must arrive is refused. What bounds the queue is that its sources wait for
/// [`room`](Self::room) before they take on more work.
#[derive(Clone, Debug)]
pub struct Outbox(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    framing: Framing,
    queue: Mutex<Queue>,
    emptied: Notify,
}

#[derive(Debug, Default)]
struct Queue {
    pending: Encoded,
    bytes: usize,
    /// Counted apart, so that one call's large result does not cost another its progress.
    offered_bytes: usize,
    closed: bool,
    reader: Option<Waker>,
}

/// How many bytes may wait for a client that is not reading.
const MAX_QUEUED_BYTES: usize = 1 << 20;

impl Outbox {
    /// An empty queue, whose messages are framed like this.
    pub fn new(framing: Framing) -> Self {
        Self(Arc::new(Inner {
            framing,
            queue: Mutex::default(),
            emptied: Notify::new(),
        }))
    }

    /// How its messages are framed.
    pub fn framing(&self) -> Framing {
        self.0.framing
    }

    /// Queues a message that must arrive. False once the client has gone.
    pub fn send(&self, message: &Message) -> bool {
        self.send_encoded(message.encode(self.0.framing))
    }

    /// As [`send`](Self::send), for a message that is framed already.
    pub fn send_encoded(&self, message: Encoded) -> bool {
        self.change(|queue| queue.add(message))
    }

    /// Queues a message that a client far behind can do without.
    pub fn offer(&self, message: &Message) {
        let message = message.encode(self.0.framing);
        self.change(|queue| {
            if queue.offered_bytes < MAX_QUEUED_BYTES {
                queue.offered_bytes += message.remaining();
                queue.add(message);
            }
        });
    }

    /// Waits until the client has caught up, or gone.
    pub async fn room(&self) {
        loop {
            let emptied = self.0.emptied.notified();
            let has_room = |queue: &Queue| queue.closed || queue.bytes < MAX_QUEUED_BYTES;
            if has_room(&self.0.queue.lock()) {
                return;
            }
            emptied.await;
        }
    }

    /// Takes no more. The reader still gets what is queued.
    pub fn close(&self) {
        self.change(|queue| queue.closed = true);
        self.0.emptied.notify_waiters();
    }

    /// Closes it for a reader that has gone, and so is not to be woken.
    pub fn abandon(&self) {
        self.change(|queue| {
            queue.closed = true;
            queue.reader = None;
        });
        self.0.emptied.notify_waiters();
    }

    /// Has the reader look again, at whatever it reads beside this queue.
    pub fn wake(&self) {
        self.change(|_| {});
    }

    /// Whether nothing waits in it.
    pub fn is_empty(&self) -> bool {
        self.0.queue.lock().bytes == 0
    }

    /// Whether it is closed, and all that it held has been taken.
    pub(crate) fn is_spent(&self) -> bool {
        let queue = self.0.queue.lock();
        queue.closed && queue.bytes == 0
    }

    /// Ready when there is something to take, or there never will be.
    pub fn poll_filled(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut queue = self.0.queue.lock();
        if queue.bytes > 0 || queue.closed {
            return Poll::Ready(());
        }
        queue.reader = Some(cx.waker().clone());
        Poll::Pending
    }

    /// All that it holds, or `None` once it is closed and empty.
    pub fn poll_take(&self, cx: &mut Context<'_>) -> Poll<Option<Encoded>> {
        std::task::ready!(self.poll_filled(cx));
        let taken = {
            let mut queue = self.0.queue.lock();
            queue.bytes = 0;
            queue.offered_bytes = 0;
            std::mem::take(&mut queue.pending)
        };
        self.0.emptied.notify_waiters();
        Poll::Ready(Some(taken).filter(Buf::has_remaining))
    }

    fn change(&self, change: impl FnOnce(&mut Queue)) -> bool {
        let mut queue = self.0.queue.lock();
        if queue.closed {
            return false;
        }
        change(&mut queue);
        let reader = queue.reader.take();
        drop(queue);
        reader.into_iter().for_each(Waker::wake);
        true
    }
}

impl Queue {
    fn add(&mut self, message: Encoded) {
        self.bytes += message.remaining();
        self.pending.append(message);
    }
}
