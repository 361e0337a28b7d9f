//! Holds a call while its caller answers a question that a legacy server asked in the middle of it.
//!
//! The caller gets `input_required`, as from a modern server. Its `requestState` is a random handle
//! that works once, for the same caller and the same tool, until it expires.

use std::borrow::Cow;
use std::collections::HashMap;
use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::task::Poll;

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use toolrail_auth::CallerKey;
use toolrail_json::{RawJson, RawObject};
use uuid::Uuid;

use super::exchange::Exchange;
use super::{Delivery, Error, ErrorKind, Request};
use crate::wire::{Id, RpcError, meta};

/// A request from the server.
pub(super) struct Question {
    pub(super) id: Id,
    pub(super) method: Cow<'static, str>,
    pub(super) params: RawObject,
}

/// The parked calls of one connection, by handle.
#[derive(Default)]
pub(super) struct Parking(Arc<Mutex<HashMap<String, Parked>>>);

/// What a retry must have in common with the call that it resumes.
#[derive(PartialEq)]
pub(super) struct CallIdentity {
    caller: CallerKey,
    method: Cow<'static, str>,
    subject: Option<RawJson>,
}

struct Parked {
    identity: CallIdentity,
    exchange: Exchange,
    question: Question,
    is_withdrawn: bool,
    _permit: OwnedSemaphorePermit,
    _expiry: AbortOnDropHandle<()>,
}

/// The key of the one question in each `inputRequests`.
const KEY: &str = "question";

impl Parking {
    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub(super) fn contains(&self, handle: &str) -> bool {
        self.0.lock().contains_key(handle)
    }

    /// Keeps the call, and returns the `input_required` result for its caller.
    #[inline(never)]
    pub(super) fn park(
        &self,
        identity: CallIdentity,
        exchange: Exchange,
        question: Question,
        request: &Request<'_>,
    ) -> Result<RawObject, Error> {
        let settings = &exchange.peer.settings;
        let Ok(permit) = settings.parking.clone().try_acquire_owned() else {
            let max = settings.max_parked_calls;
            let message = format!("limits.max_parked_calls ({max}) calls already wait for input");
            exchange.reply(question.id, Err(RpcError::internal(&message)));
            return Err(Error::new(ErrorKind::Limit, message));
        };
        let handle = Uuid::new_v4().simple().to_string();
        let asked = RawObject::new()
            .with("method", &*question.method)
            .with("params", question.params.to_json());
        let result = RawObject::new()
            .with("resultType", "input_required")
            .with("inputRequests", RawObject::new().with(KEY, asked))
            .with("requestState", &*handle);

        let calls = Arc::downgrade(&self.0);
        let key = handle.clone();
        let wait = settings.input_timeout;
        let abandoned = request.abandoned.cloned().unwrap_or_default();
        let withdrawn = CancellationToken::new();
        if let Some(withdrawal) = request.withdrawal {
            withdrawal.on(withdrawn.clone());
        }
        let mut parked = self.0.lock();
        let expiry = tokio::spawn(async move {
            let watch = async {
                // Nobody else reads a parked call's stream.
                let poll = |cx: &mut std::task::Context<'_>| {
                    let calls = calls.upgrade()?;
                    let mut calls = calls.lock();
                    let call = calls.get_mut(&key)?;
                    call.is_withdrawn = call.exchange.poll_withdrawn(cx).is_ready();
                    call.is_withdrawn.then_some(())
                };
                poll_fn(|cx| poll(cx).map_or(Poll::Pending, Poll::Ready)).await;
                withdrawn.cancel();
                pending::<()>().await;
            };
            abandoned
                .run_until_cancelled(tokio::time::timeout(wait, watch))
                .await;
            let call = calls.upgrade().and_then(|calls| calls.lock().remove(&key));
            if let Some(call) = call.filter(|call| !call.is_withdrawn) {
                let error = RpcError::internal("the caller did not answer");
                call.exchange.reply(call.question.id.clone(), Err(error));
            }
        });
        let call = Parked {
            identity,
            exchange,
            question,
            is_withdrawn: false,
            _permit: permit,
            _expiry: AbortOnDropHandle::new(expiry),
        };
        parked.insert(handle, call);
        Ok(result)
    }

    /// Takes the call that `retry` names and passes its answer on. A retry that brings no answer
    /// gets the question back, to be asked again, unless the server has withdrawn it.
    #[inline(never)]
    pub(super) fn resume(
        &self,
        identity: &CallIdentity,
        retry: &Request<'_>,
    ) -> Result<(Exchange, Option<Question>), Error> {
        let handle = retry.params.text("requestState").unwrap_or_default();
        let mut parked = self.0.lock();
        let owned = parked
            .get(&*handle)
            .is_some_and(|call| call.identity == *identity);
        let Some(mut call) = owned.then(|| parked.remove(&*handle)).flatten() else {
            let message = "the requestState is not this call's, was used already, or has \
                expired (limits.input_timeout)";
            return Err(
                Error::new(ErrorKind::InvalidRequest, message).with_delivery(Delivery::NotSent)
            );
        };
        drop(parked);
        call.exchange.context = retry.context.clone();
        call.exchange.resume();
        if call.is_withdrawn {
            return Ok((call.exchange, None));
        }
        let answers = retry.params.object("inputResponses");
        let Some(answer) = answers.and_then(|answers| answers.object(KEY)) else {
            return Ok((call.exchange, Some(call.question)));
        };
        call.exchange.reply(call.question.id, Ok(answer));
        Ok((call.exchange, None))
    }
}

impl CallIdentity {
    pub(super) fn of(request: &Request<'_>) -> Self {
        Self {
            caller: request.context.caller.key(),
            method: request.method.clone(),
            subject: request.subject().cloned(),
        }
    }
}

impl Question {
    /// The client capability that it needs; `None` if it is not a question that callers answer.
    pub(super) fn capability(&self) -> Option<&'static str> {
        match &*self.method {
            "elicitation/create" => Some("elicitation"),
            "sampling/createMessage" => Some("sampling"),
            "roots/list" => Some("roots"),
            _ => None,
        }
    }

    /// The task that it says it is about.
    pub(super) fn task(&self) -> Option<RawJson> {
        let related = self.params.get("_meta")?.member(meta::RELATED_TASK)?;
        related.member("taskId")
    }

    /// Whether a caller with these capabilities may be asked this.
    pub(super) fn is_supported_by(&self, capabilities: &RawObject) -> bool {
        let Some(declared) = self.capability().and_then(|name| capabilities.object(name)) else {
            return false;
        };
        let mode = self.params.text("mode").unwrap_or(Cow::Borrowed("form"));
        self.capability() != Some("elicitation")
            || declared.get(&mode).is_some()
            || (mode == "form" && declared.is_empty())
    }

    /// Our own reply when no caller can give one. Servers ask for roots as they start, and some
    /// do not survive an error, so that answer is the truth: there are none.
    pub(super) fn fallback_answer(&self, reason: &str) -> Result<RawObject, RpcError> {
        match self.capability() {
            Some("roots") => Ok(RawObject::new().with("roots", RawJson::array([]))),
            _ => Err(RpcError::new(
                RpcError::METHOD_NOT_FOUND,
                format!("{} is not available: {reason}", self.method),
            )),
        }
    }
}
