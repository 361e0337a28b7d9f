//! Builds responses: one JSON body where that will do, and an event stream where not.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::FutureExt;
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use http::{HeaderName, HeaderValue, StatusCode, header};
use http_body::{Body, Frame, SizeHint};
use tokio_util::task::AbortOnDropHandle;
use toolrail_error::TokenRefusal;
use toolrail_outbox::Outbox;

use super::challenge;
use crate::server::exchange::{Reply, Work, invalid_request};
use crate::server::options::Server;
use crate::wire::{Encoded, Framing, Id, Message, RpcError};

pub(super) type Response = http::Response<Content>;

pub(super) enum Content {
    Whole(Encoded),
    Events(BoxStream<'static, Encoded>),
}

impl Body for Content {
    type Data = Encoded;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Encoded>, Infallible>>> {
        let next = match self.get_mut() {
            Self::Whole(all) => Poll::Ready(all.has_remaining().then(|| std::mem::take(all))),
            Self::Events(events) => events.poll_next_unpin(cx),
        };
        next.map(|data| data.map(|data| Ok(Frame::data(data))))
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(all) if !all.has_remaining())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(all) => all.size_hint(),
            Self::Events(_) => SizeHint::default(),
        }
    }
}

/// See [`listening`].
#[derive(Clone, Copy)]
pub(super) struct Listening;

/// The longest that a client hears nothing, so that no proxy on the way gives up on it.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// A call that is silent for this long gets a stream, whose first id lets its client come back for
/// the result. A quicker one is answered with plain JSON.
const PRIMING_DELAY: Duration = Duration::from_secs(1);

const USUAL_REQUEST_HEADERS: usize = 12;

/// A request turned away before any handler saw it.
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    pub(super) id: Option<Id>,
    pub(super) error: RpcError,
}

impl Refusal {
    #[cold]
    pub(super) fn new(status: StatusCode, reason: &str) -> Self {
        let id = None;
        let error = invalid_request(reason);
        Self { status, id, error }
    }

    #[cold]
    pub(super) fn bad_request(id: Option<Id>, error: RpcError) -> Self {
        let status = StatusCode::BAD_REQUEST;
        Self { status, id, error }
    }

    pub(super) fn shutting_down() -> Self {
        Self::unavailable("the server is shutting down".into())
    }

    pub(super) fn unavailable(reason: String) -> Self {
        let status = StatusCode::SERVICE_UNAVAILABLE;
        let error = RpcError::internal(reason);
        Self {
            status,
            id: None,
            error,
        }
    }
}

impl From<Refusal> for Response {
    fn from(Refusal { status, id, error }: Refusal) -> Self {
        json(status, &Reply::to(id, Err(error)))
    }
}

/// A request that is being answered.
pub(super) struct Pending {
    pub(super) server: Arc<Server>,
    pub(super) work: Option<Work>,
    /// What the request sends before its reply, if the response may be a stream.
    pub(super) outbox: Option<Outbox>,
    /// The number of its session, in which a call outlives its connection for a while.
    pub(super) session: Option<u64>,
    /// Whether the client can take an event that has no message, as from 2025-11-25.
    pub(super) takes_priming: bool,
    pub(super) accepts_json: bool,
    /// The status of an error reply.
    pub(super) status: fn(&RpcError) -> StatusCode,
}

impl Pending {
    /// Runs the work in the connection's own task for as long as it has nothing to say.
    pub(super) async fn respond(mut self) -> Response {
        let (Some(outbox), Some(work)) = (&self.outbox, &mut self.work) else {
            let reply = self.finish().await;
            return self.single(reply);
        };
        let is_primed = self.takes_priming && self.session.is_some();
        let reply = tokio::select! {
            biased;
            reply = work => Some(reply),
            () = poll_fn(|cx| outbox.poll_filled(cx)) => None,
            () = tokio::time::sleep(if is_primed { PRIMING_DELAY } else { KEEP_ALIVE }) => None,
        };
        let outbox = outbox.clone();
        let work: Work = match (reply, self.work.take()) {
            (Some(Some(reply)), _) if outbox.is_empty() && self.accepts_json => {
                return self.single(Some(reply));
            }
            (None, Some(work)) => work,
            (reply, _) => Box::pin(std::future::ready(reply.flatten())),
        };
        self.stream(work, outbox)
    }

    async fn finish(&mut self) -> Option<Reply> {
        let reply = self.work.as_mut()?.await;
        self.work = None;
        reply
    }

    fn single(&self, reply: Option<Reply>) -> Response {
        match &reply {
            None => empty(StatusCode::NO_CONTENT),
            Some(
                reply @ Reply::Single(Message::Response {
                    outcome: Err(error),
                    ..
                }),
            ) => match error.token_refusal() {
                Some(refusal) => token_refused(refusal, reply),
                None => json((self.status)(error), reply),
            },
            Some(reply) => json(StatusCode::OK, reply),
        }
    }

    /// The work gets a task of its own, so that a slow reader does not hold up its provider.
    #[inline(never)]
    fn stream(mut self, work: Work, outbox: Outbox) -> Response {
        let queue = CloseOnDrop(outbox.clone());
        let task = AbortOnDropHandle::new(self.server.spawn(async move {
            if let Some(reply) = work.await {
                queue.0.send_encoded(reply.encode(Framing::Event));
            }
            drop(queue);
        }));
        if let Some(session) = self.session {
            self.outbox = None;
            let reader = self.server.replays.open(session, outbox, task);
            let priming = self.takes_priming.then(|| reader.priming_event());
            return events(stream::iter(priming).chain(reader));
        }
        self.work = Some(Box::pin(task.map(|_| None)));
        events(stream::poll_fn(move |cx| {
            let _dropped_with_the_response = &self;
            outbox.poll_take(cx)
        }))
    }
}

/// Ends a response's stream when its task ends, even if that was cancelled.
struct CloseOnDrop(Outbox);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.outbox.iter().for_each(Outbox::abandon);
        if let Some(work) = self.work.take().filter(|_| self.session.is_some())
            && tokio::runtime::Handle::try_current().is_ok()
        {
            let timeout = self.server.options.abandoned_call_timeout();
            self.server
                .spawn(tokio::time::timeout(timeout, work).map(drop));
        }
    }
}

pub(super) fn events(messages: impl Stream<Item = Encoded> + Send + Unpin + 'static) -> Response {
    let frames = stream::unfold(messages, |mut messages| async {
        let comment = || Some(Bytes::from_static(b":\n\n").into());
        let next = tokio::time::timeout(KEEP_ALIVE, messages.next()).await;
        let next = next.unwrap_or_else(|_| comment())?;
        Some((next, messages))
    });
    let mut response = Response::new(Content::Events(frames.boxed()));
    for (name, value) in [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-cache, no-transform"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ] {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Marks a response whose stream answers no call, and so never ends by itself.
pub(super) fn listening(mut response: Response) -> Response {
    response.extensions_mut().insert(Listening);
    response
}

pub(super) fn json(status: StatusCode, reply: &Reply) -> Response {
    let mut response = Response::new(Content::Whole(reply.encode(Framing::Body)));
    *response.status_mut() = status;
    // hyper reuses this map for the next request's headers.
    response.headers_mut().reserve(USUAL_REQUEST_HEADERS);
    let json = const { HeaderValue::from_static("application/json") };
    response.headers_mut().insert(header::CONTENT_TYPE, json);
    response
}

/// The dispatcher adds the challenge, since it knows where the client was.
fn token_refused(refusal: &TokenRefusal, reply: &Reply) -> Response {
    let mut response = json(challenge::status(refusal), reply);
    response.extensions_mut().insert(refusal.clone());
    response
}

pub(super) fn empty(status: StatusCode) -> Response {
    let mut response = Response::new(Content::Whole(Encoded::default()));
    *response.status_mut() = status;
    response
}

pub(super) fn whole(response: http::Response<Bytes>) -> Response {
    response.map(|body| Content::Whole(body.into()))
}
