//! Turns a client's message into the work that answers it, on any transport.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, join_all};
use toolrail_auth::Caller;
use toolrail_json::{RawJson, RawObject};
use toolrail_memory::{MESSAGES, SMALL_MESSAGE_BYTES};
use toolrail_outbox::Outbox;

use super::call::{Call, ClientSettings};
use super::handler::MirroredHeaders;
use super::options::Server;
use super::session::{Answer, Session};
use super::{Handler, LogSink, ProgressSink, Request, legacy, modern};
use crate::boxed::boxed;
use crate::wire::{
    Encoded, Era, Framing, Id, Incoming, Invalid, Limit, Message, Revision, RpcError,
};

/// Who sent a message, who answers it, and the ways back.
#[derive(Clone)]
pub(super) struct Exchange {
    pub(super) server: Arc<Server>,
    pub(super) handler: Arc<dyn Handler>,
    pub(super) caller: Caller,
    pub(super) session: Option<Arc<Session>>,
    /// Where a request's own notifications and questions go, if the reply can be a stream.
    pub(super) outbox: Option<Outbox>,
    /// What a legacy client without a session says that it speaks.
    pub(super) revision: Option<Revision>,
}

/// Gives the reply, or `None` if the client has cancelled.
pub(super) type Work = BoxFuture<'static, Option<Reply>>;

pub(super) enum Reply {
    Single(Message),
    Batch(Vec<Message>),
}

impl Reply {
    pub(super) fn to(id: Option<Id>, outcome: Answer) -> Self {
        Self::Single(Message::Response { id, outcome })
    }

    pub(super) fn encode(&self, framing: Framing) -> Encoded {
        match self {
            Self::Single(message) => message.encode(framing),
            Self::Batch(messages) => Message::encode_batch(messages, framing),
        }
    }
}

impl Exchange {
    /// Takes in a message. `None` if it needs no reply.
    ///
    /// What later messages depend on happens before this returns, so that a client may send a
    /// request straight after `initialize`, or a cancellation straight after a request.
    pub(super) fn receive(self, incoming: Incoming) -> Option<Work> {
        match incoming {
            Incoming::Single(message) => self.receive_one(message, false),
            Incoming::Batch(messages) => self.receive_batch(messages),
        }
    }

    /// Takes in a message whose reply goes the same way as everything else: on a pipe, or by SSE.
    pub(super) fn receive_for(&self, session: &Arc<Session>, incoming: Incoming) {
        if let Some(work) = self.clone().receive(incoming) {
            let pending_replies = session.hold_stream_open();
            let outbox = session.outbox.clone();
            self.server.spawn(async move {
                if let Some(reply) = work.await {
                    outbox.send_encoded(reply.encode(outbox.framing()));
                }
                drop(pending_replies);
            });
        }
    }

    /// Starts a request whose settings are known to be good.
    pub(super) fn start(
        self,
        call: Call,
        settings: ClientSettings,
        mirrored: Option<MirroredHeaders>,
    ) -> Work {
        let id = call.id.clone();
        let session = self.session.clone();
        // All who read a list share one copy of it.
        let is_shared = call.method.ends_with("/list");
        let reply = || async move {
            let id = call.id.clone();
            let panicked = |_| Err(RpcError::internal("the server's handler panicked"));
            let started = catch_unwind(AssertUnwindSafe(|| match settings.revision.era() {
                Era::Legacy => Either::Left(legacy::answer(&self, call, settings)),
                _ => Either::Right(modern::answer(&self, call, settings, mirrored)),
            }));
            let answer = match started {
                Err(panic) => panicked(panic),
                Ok(answer) => tokio::select! {
                    biased;
                    answer = AssertUnwindSafe(answer).catch_unwind() => answer.unwrap_or_else(panicked),
                    error = self.server.cut_short() => Err(error),
                },
            };
            match answer {
                Ok(result) if !is_shared => Reply::to(Some(id), charge(result, &self.caller)),
                answer => Reply::to(Some(id), answer),
            }
        };
        match session {
            Some(session) => boxed(|| session.run(id, reply())),
            None => boxed(|| reply().map(Some)),
        }
    }

    /// Starts a request of either era, from its body alone.
    pub(super) fn start_call(self, call: Call) -> Work {
        let settings = if call.is_modern() {
            call.stated_settings()
        } else if call.method == "initialize" {
            call.negotiated_settings().inspect(|settings| {
                if let Some(session) = &self.session {
                    session.set_settings(settings.clone());
                }
            })
        } else {
            Ok(self.legacy_settings())
        };
        match settings {
            Ok(settings) => self.start(call, settings, None),
            Err(error) => refusal(Some(call.id), error),
        }
    }

    /// The request as the handler sees it.
    pub(super) fn request(&self, call: Call, settings: ClientSettings) -> Request {
        let outbox = || self.outbox.clone();
        let progress = |token| {
            Some(ProgressSink {
                outbox: outbox()?,
                token,
            })
        };
        let log = |level| {
            Some(LogSink {
                outbox: outbox()?,
                level,
            })
        };
        Request {
            method: call.method,
            params: call.params,
            meta: call.meta,
            capabilities: settings.capabilities,
            caller: self.caller.clone(),
            session: self.session.as_ref().map(|session| session.number),
            progress: call.progress_token.and_then(progress),
            log: settings.log_level.and_then(log),
            rounds: None,
            withdrawal: None,
            mirrored: None,
            id: call.id,
            revision: settings.revision,
        }
    }

    fn legacy_settings(&self) -> ClientSettings {
        match &self.session {
            Some(session) => session.settings(),
            None => ClientSettings::assumed(self.revision),
        }
    }

    fn receive_one(self, message: Result<Message, Invalid>, batched: bool) -> Option<Work> {
        let (id, answer) = match message {
            Ok(Message::Request { id, method, params }) => {
                let call = Call::new(id, method, params);
                if batched && (call.is_modern() || call.method == "initialize") {
                    let error = invalid_request("this request cannot be part of a batch");
                    return Some(refusal(Some(call.id), error));
                }
                return Some(self.start_call(call));
            }
            Ok(Message::Notification { method, params }) => {
                if method == "notifications/cancelled" {
                    self.session?
                        .cancel(&Id::from_json(params.get("requestId")?)?);
                }
                return None;
            }
            Ok(Message::Response { id, outcome }) => (id, outcome),
            Err(invalid) if invalid.is_response => (invalid.id, Err(invalid.error)),
            Err(invalid) => return Some(refusal(invalid.id, invalid.error)),
        };
        self.session?.answer(&id?, answer);
        None
    }

    fn receive_batch(self, messages: Vec<Result<Message, Invalid>>) -> Option<Work> {
        let revision = self.legacy_settings().revision;
        if revision > Revision::V2025_03_26 {
            let error = invalid_request(&format!("revision {revision} has no batches"));
            return Some(refusal(None, error));
        }
        let receive = |message| self.clone().receive_one(message, true);
        let works: Vec<Work> = messages.into_iter().filter_map(receive).collect();
        if works.is_empty() {
            return None;
        }
        Some(Box::pin(async move {
            let replies = join_all(works).await.into_iter().flatten();
            let messages = replies.flat_map(|reply| match reply {
                Reply::Single(message) => vec![message],
                Reply::Batch(messages) => messages,
            });
            let messages: Vec<Message> = messages.collect();
            (!messages.is_empty()).then_some(Reply::Batch(messages))
        }))
    }
}

pub(super) fn invalid_request(reason: &str) -> RpcError {
    RpcError::new(RpcError::INVALID_REQUEST, reason)
}

/// Counts a large result against the caller's share of the memory budget, until it has been read.
fn charge(result: RawObject, caller: &Caller) -> Answer {
    let is_large = |value: &RawJson| value.as_bytes().len() > SMALL_MESSAGE_BYTES;
    if !result.iter().any(|(_, value)| is_large(value)) {
        return Ok(result);
    }
    let members = result.into_iter().map(|(key, mut value)| {
        if is_large(&value) {
            value = RawJson::from_validated(MESSAGES.charge(caller.key(), value.into_bytes())?);
        }
        Some((key, value))
    });
    members.collect::<Option<_>>().ok_or_else(|| {
        let message = format!(
            "the result {} for this caller; the outcome is unknown",
            Limit::Memory
        );
        RpcError::internal(message).with_data(RawObject::new().with("delivery", "unknown"))
    })
}

fn refusal(id: Option<Id>, error: RpcError) -> Work {
    Box::pin(std::future::ready(Some(Reply::to(id, Err(error)))))
}
