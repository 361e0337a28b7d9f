//! The HTTP+SSE transport of 2024-11-05: one stream down, and a `POST` for each message up.

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http::{HeaderMap, StatusCode};

use super::body::{self, RequestBody};
use super::dispatch::AdmittedRequest;
use super::response::{self, Refusal, Response};
use super::sessions::Transport;
use crate::wire::Incoming;

const SESSION_PARAMETER: &str = "sessionId=";

/// Opens a session that lasts as long as the response.
#[inline(never)]
pub(super) fn open(admitted: &AdmittedRequest<'_>) -> Result<Response, Refusal> {
    let http_session = admitted
        .dispatcher
        .sessions
        .create(admitted, Transport::Sse)?;
    let public_path = admitted.dispatcher.routes.public_path();
    let base = (public_path.as_ref()).unwrap_or(&admitted.dispatcher.server.options.base_path);
    let mount = admitted.mount;
    let id = &http_session.id;
    let endpoint =
        format!("event: endpoint\ndata: {base}{mount}/messages?{SESSION_PARAMETER}{id}\n\n");
    http_session
        .session
        .outbox
        .send_encoded(Bytes::from(endpoint).into());
    let open = admitted.dispatcher.sessions.end_on_drop(&http_session);
    let mut messages = http_session.session.stream();
    Ok(response::listening(response::events(stream::poll_fn(
        move |cx| {
            let _dropped_with_the_response = &open;
            messages.poll_next_unpin(cx)
        },
    ))))
}

pub(super) async fn post(
    admitted: &AdmittedRequest<'_>,
    query: Option<&str>,
    headers: &HeaderMap,
    body: impl RequestBody,
) -> Result<Response, Refusal> {
    let mut parameters = query.unwrap_or_default().split('&');
    let id = parameters.find_map(|parameter| parameter.strip_prefix(SESSION_PARAMETER));
    let found = admitted
        .dispatcher
        .sessions
        .find(id.unwrap_or_default(), admitted, Transport::Sse);
    let http_session = found.await?;
    let outbox = &http_session.session.outbox;
    outbox.room().await;
    let sender = || admitted.sender(Some(&http_session.id));
    match body::read(&admitted.dispatcher.server, headers, body, sender).await? {
        Incoming::Single(Err(invalid)) if !invalid.is_response => {
            Err(Refusal::bad_request(invalid.id, invalid.error))
        }
        incoming => {
            let exchange = admitted.exchange(Some(&http_session), Some(outbox.clone()));
            exchange.receive_for(&http_session.session, incoming);
            Ok(response::empty(StatusCode::ACCEPTED))
        }
    }
}
