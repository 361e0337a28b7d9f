//! Drives `input_required` rounds for a legacy client, by asking it each question directly.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use tokio_util::sync::CancellationToken;
use toolrail_json::{RawJson, RawObject};
use toolrail_outbox::Outbox;

use super::Request;
use super::exchange::Exchange;
use super::modern::wants_input;
use super::session::Answer;
use crate::Withdrawal;
use crate::wire::{Id, Message, RpcError};

/// A legacy server's tool may ask any number of times, so this only stops a loop.
const MAX_ROUNDS: u32 = 256;
/// A round with no question is a server saying "not yet". The pause grows by this, ten times.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Repeats a request, with the client's answers, until its result is final.
pub(super) async fn run_rounds(exchange: &Exchange, request: &mut Request) -> Answer {
    request.rounds = (&request.capabilities != "{}").then(CancellationToken::new);
    request.withdrawal = request.rounds.is_some().then(Withdrawal::default);
    let _last_round = request.rounds.clone().map(CancellationToken::drop_guard);
    for round in 0..MAX_ROUNDS {
        let result = exchange.handler.handle(request.clone()).await?;
        if !wants_input(&result) {
            return Ok(result);
        }
        prepare_retry(exchange, request, &result, round)
            .boxed()
            .await?;
    }
    Err(RpcError::internal(format!(
        "the server still wanted input after {MAX_ROUNDS} rounds"
    )))
}

async fn prepare_retry(
    exchange: &Exchange,
    request: &mut Request,
    result: &RawObject,
    round: u32,
) -> Result<(), RpcError> {
    let questions = result.object("inputRequests").unwrap_or_default();
    request.params.remove("inputResponses");
    request.params.remove("requestState");
    if let Some(state) = result.get("requestState") {
        request.params.insert("requestState", state.clone());
    }
    if questions.is_empty() {
        tokio::time::sleep(RETRY_PAUSE * round.min(10)).await;
        return Ok(());
    }
    let capabilities = &request.capabilities.to_object().unwrap_or_default();
    let answers = questions.into_iter().map(|(key, question)| async move {
        let answer = ask(exchange, capabilities, &question).await?;
        Ok::<_, RpcError>((key, answer.to_json()))
    });
    let withdrawn = request
        .withdrawal
        .as_ref()
        .map(Withdrawal::take)
        .unwrap_or_default();
    if let Some(answers) = withdrawn.run_until_cancelled(try_join_all(answers)).await {
        request
            .params
            .insert("inputResponses", RawObject::from_iter(answers?));
    }
    Ok(())
}

async fn ask(exchange: &Exchange, capabilities: &RawObject, question: &RawJson) -> Answer {
    let question = question.to_object().unwrap_or_default();
    let method = question.text("method").unwrap_or_default().into_owned();
    let mut params = question.object("params").unwrap_or_default();
    let capability = match &*method {
        "elicitation/create" => "elicitation",
        "sampling/createMessage" => "sampling",
        "roots/list" => "roots",
        _ => {
            return Err(RpcError::internal(format!(
                "the server asked for {method:?}"
            )));
        }
    };
    let (Some(session), Some(_)) = (&exchange.session, capabilities.get(capability)) else {
        let message = format!("the server needs {capability}, which this client does not offer");
        let required = RawObject::new().with(capability, RawObject::new());
        return Err(RpcError::missing_capability(message, required));
    };
    if params.text("mode").is_some_and(|mode| mode == "url")
        && params.get("elicitationId").is_none()
    {
        // Required in 2025-11-25, and gone since.
        params.insert("elicitationId", uuid::Uuid::new_v4().to_string());
    }

    let (entry, answer) = session.expect_answer();
    let outbox = exchange.outbox.as_ref().unwrap_or(&session.outbox);
    let gone = || RpcError::internal(format!("the client left without answering {method}"));
    let id = entry.id();
    let name = method.clone().into();
    if !outbox.send(&Message::Request {
        id,
        method: name,
        params,
    }) {
        return Err(gone());
    }
    let mut open = Unanswered(outbox, Some(entry.id()));
    let limit = exchange.server.options.input_timeout;
    let Ok(answer) = tokio::time::timeout(limit, answer).await else {
        return Err(RpcError::internal(format!(
            "the client did not answer {method} within limits.input_timeout ({limit:?})"
        )));
    };
    open.1 = None;
    answer.map_err(|_| gone())?
}

/// Withdraws a question that nobody waits for any more, so that the client can close its dialog.
struct Unanswered<'a>(&'a Outbox, Option<Id>);

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if let Some(id) = &self.1 {
            self.0.send(&Message::Notification {
                method: "notifications/cancelled".into(),
                params: RawObject::new().with("requestId", id.to_json()),
            });
        }
    }
}
