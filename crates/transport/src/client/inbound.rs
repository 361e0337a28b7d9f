//! Hands each message from a server to the request or listener that it is for.

use std::sync::Arc;

use bytes::Bytes;
use toolrail_json::{RawJson, RawObject};

use super::calls::{Owner, Step};
use super::parking::Question;
use super::peer::Peer;
use super::{Direction, Error, ErrorKind, List, masking, stray};
use crate::wire::{Era, Id, Incoming, Invalid, Limit, Message, RpcError, meta};

/// How a request ended.
pub(super) type Outcome = Result<RawObject, Error>;

/// Replies repeat a request's id and method, and many may wait for a server that reads none.
const MAX_ECHOED: usize = 1024;

impl Peer {
    /// Takes one line, event or body. `via` is the request on whose own stream it came; that
    /// request's outcome is returned rather than queued, which saves waking the task that reads.
    pub(super) fn receive(self: &Arc<Self>, text: &Bytes, via: Option<u64>) -> Option<Outcome> {
        self.tap(Direction::Received, text);
        let mut own = None;
        for message in Incoming::parse(text).into_messages() {
            let ended = match message {
                Ok(Message::Response { id, outcome }) => self.response(id, outcome, via),
                Ok(Message::Notification { method, params }) => {
                    self.notification(&method, params, via);
                    None
                }
                Ok(Message::Request { id, method, params }) => {
                    self.question(Question { id, method, params }, via);
                    None
                }
                Err(invalid) => self.invalid(text, invalid, via),
            };
            match ended {
                Some((id, outcome)) if via == Some(id) => own = Some(outcome),
                Some((id, outcome)) => drop(self.calls.deliver(id, Step::Done(outcome))),
                None => {}
            }
        }
        own
    }

    /// Fails the request that a message past the limit answered, if that can be told.
    pub(super) fn receive_too_long(&self, id: Option<Id>, limit: Limit) {
        let error = Error::too_long("the server's message", limit);
        match id.and_then(|id| id.as_u64()).or_else(|| self.calls.only()) {
            Some(id) => drop(self.calls.deliver(id, Step::Done(Err(error)))),
            None => tracing::warn!("{}: {error}", self.settings.name),
        }
    }

    /// Fails the requests that `lossy`, a repaired copy of undecodable text, answers.
    pub(super) fn receive_undecodable(&self, lossy: &Bytes, encoding: &str) {
        let message = format!("the server's reply is not valid {encoding}");
        let mut error = Error::new(ErrorKind::Protocol, message);
        if matches!(self.link, super::peer::Link::Pipe(_)) {
            error = error.with_remedy("set transport_options.encoding or encoding_error_handler");
        }
        for message in Incoming::parse(lossy).into_messages() {
            match message {
                Ok(Message::Response { id: Some(id), .. }) if let Some(id) = id.as_u64() => {
                    self.calls.deliver(id, Step::Done(Err(error.clone())));
                }
                _ => self.skip(lossy),
            }
        }
    }

    fn response(
        &self,
        id: Option<Id>,
        outcome: Result<RawObject, RpcError>,
        via: Option<u64>,
    ) -> Option<(u64, Outcome)> {
        let outcome = masking::outcome(&self.settings.secrets, outcome).map_err(Error::from_rpc);
        let is_unnamed = id.is_none();
        if let Some(id) = id.and_then(|id| id.as_u64()).or(via) {
            return Some((id, outcome));
        }
        // No notification is sent before the handshake.
        if self.revision.get().is_none() {
            return Some((self.calls.only()?, outcome));
        }
        // Some servers answer a notification with an error, which is about no request at all.
        let error = outcome.err()?;
        let is_about_a_request = match error.code() {
            Some(RpcError::PARSE_ERROR) => true,
            Some(RpcError::METHOD_NOT_FOUND) => false,
            _ => is_unnamed && !self.calls.has_recent_notification(),
        };
        if is_about_a_request {
            self.calls.fail_unnamed(error);
        }
        None
    }

    #[inline(never)]
    fn notification(&self, method: &str, mut params: RawObject, via: Option<u64>) {
        let number = |json: &RawJson| Id::from_json(json)?.as_u64();
        let (id, step) = match method.strip_prefix("notifications/").unwrap_or_default() {
            "progress" => {
                let token = params.remove(meta::PROGRESS_TOKEN);
                let id = token.as_ref().and_then(number).or(via);
                (
                    id,
                    Step::Progress(masking::object(&self.settings.secrets, params)),
                )
            }
            "message" => match via.map_or_else(|| self.calls.log_owner(), Owner::Request) {
                Owner::Request(id) => (
                    Some(id),
                    Step::Log(masking::object(&self.settings.secrets, params)),
                ),
                _ => return tracing::debug!("{}: a log message for no one", self.settings.name),
            },
            "subscriptions/acknowledged" => {
                let id = meta::take(&mut params).remove(meta::SUBSCRIPTION_ID);
                (id.as_ref().and_then(number).or(via), Step::Acknowledged)
            }
            "cancelled" if self.era() == Some(Era::Modern) => {
                let error = Error::new(ErrorKind::Unavailable, "the server gave the request up");
                let id = params.get("requestId").and_then(number);
                (id, Step::Done(Err(error)))
            }
            // A legacy server means one of its own requests by this, whose ids are not ours.
            "cancelled" => {
                let question = params.get("requestId").and_then(Id::from_json);
                return question
                    .iter()
                    .for_each(|id| self.calls.withdraw_question(id));
            }
            "resources/updated" => {
                meta::edit(&mut params, |meta| drop(meta.remove(meta::SUBSCRIPTION_ID)));
                return self.subscriptions.updated(&params);
            }
            "tools/list_changed" => return self.changed(&[List::Tools]),
            "prompts/list_changed" => return self.changed(&[List::Prompts]),
            "resources/list_changed" => return self.changed(&[List::Resources]),
            _ => return,
        };
        if let Some(id) = id {
            self.calls.deliver(id, step);
        }
    }

    #[inline(never)]
    fn question(self: &Arc<Self>, question: Question, via: Option<u64>) {
        let id = question.id.clone();
        if id.to_json().as_bytes().len() + question.method.len() > MAX_ECHOED {
            let name = &self.settings.name;
            return tracing::debug!("{name}: skipped a request with an overlong id or method");
        }
        let outcome = if question.method == "ping" {
            Ok(RawObject::new())
        } else if question.capability() == Some("roots") && !self.settings.roots.is_empty() {
            let root = |uri: &String| RawObject::new().with("uri", uri.as_str()).to_json();
            let roots = toolrail_json::RawJson::array(self.settings.roots.iter().map(root));
            Ok(RawObject::new().with("roots", roots))
        } else if question.capability().is_none() {
            Err(RpcError::method_not_found(&question.method))
        } else {
            let fallback_answer = question.fallback_answer("no call is waiting that could answer");
            let is_roots = question.capability() == Some("roots");
            let owner = match (question.task(), via) {
                (Some(task), _) if let Some(call) = self.calls.awaiting(&task) => {
                    Owner::Request(call)
                }
                (_, Some(call)) => Owner::Request(call),
                // The task's caller has no request in flight, so any that there is is another's.
                (Some(_), None) => Owner::Nobody,
                (None, None) => self.calls.owner(),
            };
            match owner {
                Owner::Request(call) if self.calls.deliver(call, Step::Question(question)) => {
                    return;
                }
                Owner::Request(_) | Owner::Nobody => fallback_answer,
                Owner::Ambiguous if is_roots => fallback_answer,
                Owner::Ambiguous => {
                    let reason = "several calls share this connection, and toolrail cannot tell whose \
                        question this is; try again, or set `isolation: caller` on the client";
                    tracing::warn!("{}: refused a question: {reason}", self.settings.name);
                    Err(RpcError::internal(reason))
                }
            }
        };
        let id = Some(id);
        self.send_later(Message::Response { id, outcome }, self.context());
    }

    #[cold]
    #[inline(never)]
    fn invalid(
        self: &Arc<Self>,
        text: &Bytes,
        invalid: Invalid,
        via: Option<u64>,
    ) -> Option<(u64, Outcome)> {
        if std::str::from_utf8(text).is_err() {
            let lossy = String::from_utf8_lossy(text).into_owned();
            self.receive_undecodable(&lossy.into(), "UTF-8");
            return None;
        }
        if let Some((noise, messages)) = stray::split(text, self.revision.get().is_none()) {
            self.skip(&noise);
            let outcomes = messages.iter().filter_map(|one| self.receive(one, via));
            return via.zip(outcomes.last());
        }
        // A program's own JSON log lines have an `error` or a `result` too, but not this member.
        let is_reply = invalid.is_response
            && (via.is_some() || memchr::memmem::find(text, b"\"jsonrpc\"").is_some());
        let id = invalid.id.and_then(|id| id.as_u64()).or(via);
        if is_reply && let Some(id) = id.or_else(|| self.calls.only()) {
            let message = format!(
                "the server's reply is malformed: {}",
                invalid.error.message()
            );
            let error = Error::new(ErrorKind::Protocol, message).with_answer(text);
            return Some((id, Err(error)));
        }
        self.skip(text);
        None
    }
}
