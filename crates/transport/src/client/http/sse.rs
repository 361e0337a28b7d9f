//! The transport of revision 2024-11-05: one long GET, whose first event says where to POST.

use std::sync::Arc;
use std::time::Duration;

use http::header::ACCEPT;
use http::{HeaderValue, Method, StatusCode};
use tokio::time::timeout;
use toolrail_auth::net;
use toolrail_http::Cookies;
use url::Url;

use super::endpoint::Jar;
use super::events::Events;
use super::{Endpoint, HttpTransport, Session};
use crate::client::connector::Settings;
use crate::client::peer::{CallerContext, PeerHandle};
use crate::client::{Error, ErrorKind};
use crate::wire::SseItem;

/// The event comes at once. A streamable HTTP server opens a stream too, and then says nothing.
const ENDPOINT_EVENT_TIMEOUT: Duration = Duration::from_secs(5);

pub(in crate::client) async fn open_sse(
    endpoint: &Arc<Endpoint>,
    settings: &Settings,
    context: CallerContext,
) -> Result<PeerHandle, Error> {
    let headers = || {
        let mut headers = endpoint.headers.clone();
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        headers
    };
    let cookies = Cookies::default();
    let jar = Jar {
        cookies: &cookies,
        keeps_new: true,
    };
    let reply = endpoint
        .send(Method::GET, &endpoint.url, headers, None, jar, &context)
        .await?;
    if !reply.status().is_success() {
        return Err(endpoint.answered(&reply));
    }
    if !reply.is_event_stream() {
        return Err(not_sse("the reply is not an event stream"));
    }
    let base = reply.url().clone();
    let mut events = Events::new(reply, settings.max_message_bytes);
    let Ok(Some(address)) = timeout(ENDPOINT_EVENT_TIMEOUT, announced(&mut events)).await else {
        return Err(not_sse("the event stream names no endpoint"));
    };
    let url = resolve(&base, &address, &endpoint.url)?;
    let opened = Session::open(
        endpoint,
        HttpTransport::Sse,
        url.into(),
        cookies,
        settings,
        context,
    );
    let peer = opened.peer.clone();
    opened.peer.spawn_until_dropped(async move {
        let error = events.relay(&peer).await;
        peer.fail(&error);
    });
    Ok(opened)
}

async fn announced(events: &mut Events) -> Option<String> {
    loop {
        if let SseItem::Event(event) = events.next().await.ok()?
            && event.name == "endpoint"
        {
            // A server that writes every event as JSON quotes this one too.
            let data = event.data.trim_ascii();
            return Some(
                toolrail_json::read_string(data)
                    .unwrap_or(String::from_utf8_lossy(data))
                    .into_owned(),
            );
        }
    }
}

/// Credentials go with every POST, so the endpoint must be on the origin that they are meant for.
fn resolve(base: &Url, address: &str, configured: &Url) -> Result<Url, Error> {
    let message = match base.join(address) {
        Ok(url) if url.origin() == configured.origin() => return Ok(url),
        Ok(url) => format!(
            "the server wants its messages sent to another origin, {}",
            net::redact_url(url.origin().ascii_serialization())
        ),
        Err(error) => format!("the endpoint that the server names is not a URL: {error}"),
    };
    let remedy = "use the server's own host and port in `url`, or have it name a relative path";
    Err(Error::new(ErrorKind::Protocol, message).with_remedy(remedy))
}

fn not_sse(message: &str) -> Error {
    Error::new(ErrorKind::Protocol, message).with_status(StatusCode::OK)
}
