//! Spares a connection's task the poll that hyper asks for after each request's body.
//!
//! When a piece of a body is taken, hyper wakes the connection to read the next, even after the last.
//! That poll goes through every layer of the waiting call and finds nothing to do.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use bytes::Bytes;
use futures_util::task::AtomicWaker;
use http_body::{Body, Frame, SizeHint};
use hyper::body::Incoming;

// For each thread, since a wake from another one is news that must not be lost.
thread_local! {
    static IS_HOLDING: Cell<bool> = const { Cell::new(false) };
    static HELD: Cell<Option<Arc<FilteredWaker>>> = const { Cell::new(None) };
}

struct FilteredWaker(AtomicWaker);

/// The body of a request on a [`filtered`] connection. It wakes that only if there is more to read.
#[derive(Debug)]
pub struct QuietBody(pub Incoming);

/// Runs a connection with a waker whose wakes a [`QuietBody`] can hold back.
pub async fn filtered<F: Future>(mut connection: Pin<&mut F>) -> F::Output {
    let task = Arc::new(FilteredWaker(AtomicWaker::new()));
    let waker = Waker::from(task.clone());
    poll_fn(|cx| {
        task.0.register(cx.waker());
        connection.as_mut().poll(&mut Context::from_waker(&waker))
    })
    .await
}

impl Wake for FilteredWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if IS_HOLDING.get() {
            HELD.set(Some(self.clone()));
        } else {
            self.0.wake();
        }
    }
}

impl Body for QuietBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        IS_HOLDING.set(true);
        let frame = Pin::new(&mut self.0).poll_frame(cx);
        IS_HOLDING.set(false);
        if let Some(connection) = HELD.take().filter(|_| !self.is_end_stream()) {
            connection.wake();
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
