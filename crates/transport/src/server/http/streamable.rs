//! Streamable HTTP, with sessions for legacy clients and without for modern ones.

use std::sync::Arc;

use futures_util::FutureExt;
use http::{HeaderMap, HeaderValue, StatusCode};
use toolrail_outbox::Outbox;

use super::body::{self, RequestBody};
use super::dispatch::{AdmittedRequest, not_allowed};
use super::headers::{self, Claim};
use super::response::{self, Pending, Refusal, Response};
use super::sessions::{HttpSession, Transport};
use crate::server::call::Call;
use crate::server::exchange::{Exchange, Reply, Work};
use crate::server::handler::MirroredHeaders;
use crate::wire::{Framing, Incoming, Message, Revision, RpcError, header};

pub(super) async fn post(
    admitted: &AdmittedRequest<'_>,
    headers: &mut HeaderMap,
    body: impl RequestBody,
) -> Result<Response, Refusal> {
    let sender = || admitted.sender(headers::session_id(headers));
    let (id, method, params) =
        match body::read(&admitted.dispatcher.server, headers, body, sender).await? {
            Incoming::Single(Ok(Message::Request { id, method, params })) => (id, method, params),
            Incoming::Single(Err(invalid)) if !invalid.is_response => {
                return Err(Refusal::bad_request(invalid.id, invalid.error));
            }
            other => return post_other(admitted, headers, other).boxed().await,
        };
    let call = Call::new(id.clone(), method, params);
    let is_modern = call.is_modern();
    let answered = if call.method == "initialize" && !is_modern {
        initialize(admitted, headers, call).boxed().await
    } else if !is_modern && let Claim::Legacy(revision) = headers::claim(headers) {
        legacy(admitted, headers, revision, call).await
    } else {
        let listens = call.method == "subscriptions/listen";
        match modern(admitted, std::mem::take(headers), call) {
            Ok(pending) if listens => Ok(response::listening(pending.respond().boxed().await)),
            Ok(pending) => Ok(pending.respond().await),
            Err(error) => Err(Refusal::bad_request(None, error)),
        }
    };
    answered.map_err(|refusal| Refusal {
        id: Some(id),
        ..refusal
    })
}

/// Opens the stream on which a session's client hears of changes, or takes up a call's again.
pub(super) async fn get(
    admitted: &AdmittedRequest<'_>,
    headers: &HeaderMap,
) -> Result<Response, Refusal> {
    let Some(http_session) = session(admitted, headers).await? else {
        return Ok(not_allowed("POST"));
    };
    if let Some(event) = headers.get("last-event-id").filter(|id| !id.is_empty()) {
        let replays = &admitted.dispatcher.server.replays;
        let event = event.to_str().unwrap_or_default();
        let reason = "the stream of this Last-Event-ID is no longer kept here";
        return (replays.resume(http_session.session.number, event))
            .map(response::events)
            .ok_or_else(|| Refusal::new(StatusCode::BAD_REQUEST, reason));
    }
    Ok(response::listening(response::events(
        http_session.session.stream(),
    )))
}

pub(super) async fn delete(
    admitted: &AdmittedRequest<'_>,
    headers: &HeaderMap,
) -> Result<Response, Refusal> {
    let Some(http_session) = session(admitted, headers).await? else {
        return Ok(not_allowed("POST"));
    };
    admitted
        .dispatcher
        .sessions
        .delete(&http_session.id)
        .await?;
    Ok(response::empty(StatusCode::OK))
}

fn modern(
    admitted: &AdmittedRequest<'_>,
    headers: HeaderMap,
    call: Call,
) -> Result<Pending, RpcError> {
    let settings = headers::modern_settings(&headers, &call)?;
    let mut pending = pending(admitted, &headers, call.method == "subscriptions/listen");
    pending.status = match header::name_member(&call.method) {
        // "Not found" from a provider behind us does not mean that we lack the method.
        Some("name") => call_status,
        _ => |error| match error.code() {
            RpcError::METHOD_NOT_FOUND => StatusCode::NOT_FOUND,
            _ => call_status(error),
        },
    };
    let exchange = admitted.exchange(None, pending.outbox.clone());
    pending.work = Some(exchange.start(call, settings, Some(MirroredHeaders(headers))));
    Ok(pending)
}

fn call_status(error: &RpcError) -> StatusCode {
    match error.code() {
        RpcError::HEADER_MISMATCH | RpcError::MISSING_CAPABILITY => StatusCode::BAD_REQUEST,
        _ => StatusCode::OK,
    }
}

async fn initialize(
    admitted: &AdmittedRequest<'_>,
    headers: &HeaderMap,
    call: Call,
) -> Result<Response, Refusal> {
    let mut pending = pending(admitted, headers, false);
    let sessions = &admitted.dispatcher.sessions;
    if admitted.dispatcher.server.options.stateless {
        pending.work = Some(admitted.exchange(None, None).start_call(call));
        return Ok(pending.respond().await);
    }
    sessions.make_room().await;
    let http_session = sessions.create(admitted, Transport::Streamable)?;
    let unclaimed = sessions.end_on_drop(&http_session);
    let reply = admitted
        .exchange(Some(&http_session), None)
        .start_call(call)
        .await;
    let opened = matches!(
        reply,
        Some(Reply::Single(Message::Response { outcome: Ok(_), .. }))
    );
    pending.work = Some(ready(reply));
    let mut response = pending.respond().await;
    if opened && let Ok(id) = HeaderValue::from_str(&http_session.id) {
        sessions.save(&http_session, admitted).await?;
        response.headers_mut().insert(header::SESSION_ID, id);
        unclaimed.keep();
    }
    Ok(response)
}

async fn legacy(
    admitted: &AdmittedRequest<'_>,
    headers: &HeaderMap,
    revision: Option<Revision>,
    call: Call,
) -> Result<Response, Refusal> {
    let changes_session = matches!(
        &*call.method,
        "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe"
    );
    let http_session = session(admitted, headers).await?;
    let (exchange, mut pending) = in_session(admitted, headers, revision, http_session.as_deref());
    let mut work = exchange.start_call(call);
    if let Some(http_session) = http_session.filter(|_| changes_session) {
        work = ready(work.await);
        admitted
            .dispatcher
            .sessions
            .save(&http_session, admitted)
            .boxed()
            .await?;
    }
    pending.work = Some(work);
    Ok(pending.respond().await)
}

/// A batch, a notification, or the answer to a question of ours.
async fn post_other(
    admitted: &AdmittedRequest<'_>,
    headers: &HeaderMap,
    incoming: Incoming,
) -> Result<Response, Refusal> {
    let http_session = session(admitted, headers).await?;
    let revision = headers::revision(headers).map_err(|error| Refusal::bad_request(None, error))?;
    let (exchange, mut pending) = in_session(admitted, headers, revision, http_session.as_deref());
    let Some(work) = exchange.receive(incoming) else {
        return Ok(response::empty(StatusCode::ACCEPTED));
    };
    // Only a batch that is refused as a whole gets a single error.
    pending.status = |_| StatusCode::BAD_REQUEST;
    pending.work = Some(work);
    Ok(pending.respond().await)
}

async fn session(
    admitted: &AdmittedRequest<'_>,
    headers: &HeaderMap,
) -> Result<Option<Arc<HttpSession>>, Refusal> {
    let id = headers::session_id(headers).filter(|_| !admitted.dispatcher.server.options.stateless);
    let Some(id) = id else {
        return Ok(None);
    };
    let found = admitted
        .dispatcher
        .sessions
        .find(id, admitted, Transport::Streamable);
    found.await.map(Some)
}

fn in_session(
    admitted: &AdmittedRequest<'_>,
    headers: &HeaderMap,
    revision: Option<Revision>,
    http_session: Option<&HttpSession>,
) -> (Exchange, Pending) {
    let mut pending = pending(admitted, headers, false);
    pending.session = http_session.map(|http_session| http_session.session.number);
    pending.takes_priming = revision >= Some(Revision::V2025_11_25);
    let mut exchange = admitted.exchange(http_session, pending.outbox.clone());
    exchange.revision = revision;
    (exchange, pending)
}

fn pending(admitted: &AdmittedRequest<'_>, headers: &HeaderMap, must_stream: bool) -> Pending {
    let server = admitted.dispatcher.server.clone();
    let (accepts_json, accepts_stream) = headers::accepted(headers);
    let streams = accepts_stream && (must_stream || !server.options.json_response);
    Pending {
        server,
        work: None,
        outbox: streams.then(|| Outbox::new(Framing::Event)),
        session: None,
        takes_priming: false,
        accepts_json,
        status: |_| StatusCode::OK,
    }
}

fn ready(reply: Option<Reply>) -> Work {
    Box::pin(std::future::ready(reply))
}
