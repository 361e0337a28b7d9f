//! Sends a large body in pieces, so that a server that stops reading is noticed.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, Bytes};
use http_body::{Body, Frame, SizeHint};
use tokio::sync::watch;
use tokio::time::timeout;

use toolrail_error::{CallError, ErrorKind};

use crate::failure::in_doubt;
use toolrail_wire::Encoded;

/// A request's body.
#[derive(Clone, Default)]
pub(crate) struct Upload {
    rest: Encoded,
    /// Told, as each piece is taken, whether more remain.
    progress: Option<watch::Sender<bool>>,
}

/// Watches an [`Upload`] being sent.
pub(crate) struct Progress(watch::Receiver<bool>);

/// A body no larger than this fits the buffers on its way, and cannot stall.
const PIECE: usize = 256 * 1024;

impl Upload {
    pub(crate) fn new(rest: Encoded) -> (Self, Option<Progress>) {
        let (progress, receiver) = (rest.remaining() > PIECE)
            .then(|| watch::channel(true))
            .unzip();
        (Self { rest, progress }, receiver.map(Progress))
    }

    /// A small body stays whole, so that reqwest can send it again after a redirect.
    pub(crate) fn into_reqwest(self) -> reqwest::Body {
        match self.progress {
            Some(_) => reqwest::Body::wrap(self),
            None => self.rest.into_bytes().into(),
        }
    }
}

impl Progress {
    /// Waits for `sent`, unless the socket, once open, takes nothing for `limit`.
    pub(crate) async fn unless_stalled<T>(
        mut self,
        limit: Duration,
        sent: impl Future<Output = Result<T, CallError>>,
    ) -> Result<T, CallError> {
        let stalled = async {
            self.0.changed().await.ok()?;
            while *self.0.borrow_and_update() {
                match timeout(limit, self.0.changed()).await {
                    Ok(changed) => changed.ok()?,
                    Err(_) => return Some(()),
                }
            }
            None
        };
        tokio::select! {
            sent = sent => sent,
            Some(()) = stalled => {
                let message = format!("the server read none of the request for {limit:?}");
                let remedy = "on a slow link, raise transport_options.timeout.write";
                Err(in_doubt(ErrorKind::Timeout, message).with_remedy(remedy))
            }
        }
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Some(mut piece) = self.rest.next_chunk() else {
            return Poll::Ready(None);
        };
        if piece.len() > PIECE {
            let mut rest = Encoded::from(piece.split_off(PIECE));
            rest.append(std::mem::take(&mut self.rest));
            self.rest = rest;
        }
        if let Some(progress) = &self.progress {
            progress.send_replace(self.rest.has_remaining());
        }
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.rest.size_hint()
    }
}
