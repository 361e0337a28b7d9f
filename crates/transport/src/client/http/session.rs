//! Posts messages to a server, with the headers of their era and session.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use toolrail_http::Cookies;
use url::Url;

use super::endpoint::Jar;
use super::reply::Reply;
use super::{Endpoint, HttpTransport};
use crate::boxed::boxed;
use crate::client::connector::Settings;
use crate::client::inbound::Outcome;
use crate::client::peer::{CallerContext, Link, Peer, PeerHandle};
use crate::client::{Error, ErrorKind, Request, Stage};
use crate::wire::{Encoded, Era, Framing, Message, Revision, header};

pub(in crate::client) struct Session {
    pub(super) endpoint: Arc<Endpoint>,
    /// Whether a stream is open on which a reply can arrive apart from its POST.
    pub(in crate::client) has_shared_stream: AtomicBool,
    transport: HttpTransport,
    url: Arc<Url>,
    /// Where the handshake was redirected to, which saves every later request the detour.
    moved_to: OnceLock<Arc<Url>>,
    id: OnceLock<HeaderValue>,
    /// A load balancer's, mostly, which keeps the session on one replica.
    cookies: Cookies,
}

/// The headers that a modern server wants to repeat parts of the body.
type Mirrored = Vec<(HeaderName, HeaderValue)>;

pub(in crate::client) fn open_streamable(
    endpoint: &Arc<Endpoint>,
    settings: &Settings,
    context: CallerContext,
) -> PeerHandle {
    let url = endpoint.url.clone();
    Session::open(
        endpoint,
        HttpTransport::Streamable,
        url,
        Cookies::default(),
        settings,
        context,
    )
}

impl Session {
    pub(super) fn open(
        endpoint: &Arc<Endpoint>,
        transport: HttpTransport,
        url: Arc<Url>,
        cookies: Cookies,
        settings: &Settings,
        context: CallerContext,
    ) -> PeerHandle {
        let session = Self {
            endpoint: endpoint.clone(),
            has_shared_stream: AtomicBool::new(transport == HttpTransport::Sse),
            transport,
            url,
            moved_to: OnceLock::new(),
            id: OnceLock::new(),
            cookies,
        };
        let peer = Peer::new(settings, Link::Http(Arc::new(session)), context);
        PeerHandle { peer, child: None }
    }

    pub(in crate::client) fn is_streamable(&self) -> bool {
        self.transport == HttpTransport::Streamable
    }

    pub(in crate::client) fn has_id(&self) -> bool {
        self.id.get().is_some()
    }

    pub(in crate::client) fn has_cookies(&self) -> bool {
        self.cookies.are_used()
    }

    pub(in crate::client) fn server_url(&self) -> &Url {
        &self.endpoint.url
    }

    pub(in crate::client) fn silence_limit(&self) -> Option<Duration> {
        self.endpoint.options.options.read_timeout
    }

    /// Posts a request, and gives its outcome unless that is to come on a shared stream.
    pub(in crate::client) fn post_request(
        self: &Arc<Self>,
        peer: &Arc<Peer>,
        id: u64,
        message: &Message,
        request: &Request<'_>,
        era: Era,
    ) -> BoxFuture<'static, Option<Outcome>> {
        let session = self.clone();
        let peer = peer.clone();
        let context = request.context.clone();
        let body = message.encode(Framing::Body);
        let mirrored = mirror(message, request, era);
        boxed(|| async move {
            let reply = match session.post(&peer, era, &mirrored, &body, &context).await {
                Ok(reply) => reply,
                Err(error) => return Some(Err(error)),
            };
            drop(body);
            if !reply.status().is_success() {
                return Some(Err(session.refusal(&peer, reply, Some(id)).boxed().await));
            }
            if peer.revision.get().is_none() {
                session.learn(&reply, era);
            }
            if reply.is_event_stream() && session.is_streamable() {
                return Some(
                    session
                        .follow(&peer, id, reply, era, &context)
                        .boxed()
                        .await,
                );
            }
            let status = reply.status();
            let max = peer.settings.max_message_bytes;
            let body = match reply.body.collect_with(max, || peer.calls.touch(id)).await {
                Ok(body) => body,
                Err(error) => return Some(Err(error.into())),
            };
            let elsewhere = session.has_shared_stream.load(Ordering::Relaxed)
                && (status == 202 || !session.is_streamable());
            if elsewhere && !body.starts_with(b"{") {
                return None;
            }
            receive_body(&peer, &body, id).or_else(|| {
                let message = format!("the server answered {status}, but with no JSON-RPC reply");
                let error = Error::new(ErrorKind::Protocol, message).with_status(status);
                let error = error.with_remedy("check that `url` is the server's MCP endpoint");
                (!elsewhere).then_some(Err(error))
            })
        })
    }

    /// Posts a notification or a reply.
    pub(in crate::client) async fn post_message(
        &self,
        peer: &Peer,
        message: &Message,
        context: &CallerContext,
    ) -> Result<(), Error> {
        let body = message.encode(Framing::Body);
        let era = peer.era().unwrap_or(Era::Legacy);
        let reply = self.post(peer, era, &Vec::new(), &body, context).await?;
        if !reply.status().is_success() {
            return Err(self.refusal(peer, reply, None).await);
        }
        reply.finish();
        Ok(())
    }

    /// Ends the session at the server, if there is one and that is wanted.
    pub(in crate::client) async fn delete(&self, peer: &Peer) {
        let lost = peer.cause().is_some_and(|cause| cause.is_session_lost());
        if self.has_id() && self.endpoint.options.terminate_on_close && !lost {
            let headers = || self.headers(peer, Era::Legacy);
            let context = peer.context();
            // A server may refuse this, and will let the session expire instead.
            let _ = (self.endpoint)
                .send(
                    Method::DELETE,
                    self.url(),
                    headers,
                    None,
                    self.jar(true),
                    &context,
                )
                .await;
        }
    }

    /// Opens a stream of a legacy session, from its start or after an event.
    pub(super) async fn get(
        &self,
        peer: &Peer,
        after: Option<&str>,
        context: &CallerContext,
    ) -> Result<Reply, Error> {
        let headers = || {
            let mut headers = self.headers(peer, Era::Legacy);
            headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
            if let Some(after) = after.and_then(|after| HeaderValue::from_str(after).ok()) {
                headers.insert("last-event-id", after);
            }
            headers
        };
        let reply = (self.endpoint)
            .send(
                Method::GET,
                self.url(),
                headers,
                None,
                self.jar(true),
                context,
            )
            .await?;
        if reply.status().is_success() && reply.is_event_stream() {
            Ok(reply)
        } else {
            Err(self.refusal(peer, reply, None).await)
        }
    }

    async fn post(
        &self,
        peer: &Peer,
        era: Era,
        mirrored: &Mirrored,
        body: &Encoded,
        context: &CallerContext,
    ) -> Result<Reply, Error> {
        const BOTH: HeaderValue = HeaderValue::from_static("application/json, text/event-stream");
        const JSON: HeaderValue = HeaderValue::from_static("application/json");
        let headers = || {
            let mut headers = self.headers(peer, era);
            headers.insert(ACCEPT, BOTH);
            headers.insert(CONTENT_TYPE, JSON);
            for (name, value) in mirrored {
                headers.insert(name, value.clone());
            }
            headers
        };
        // Callers who share a legacy connection share a session by choice. On a modern one they
        // share nothing, so what is set for one of them must not be sent for the next.
        let jar = self.jar(
            era == Era::Legacy || peer.revision.get().is_none() || peer.is_own(&context.caller),
        );
        let sent = (self.endpoint)
            .send(Method::POST, self.url(), headers, Some(body), jar, context)
            .await;
        sent.inspect_err(|error| {
            // One slow connect says little about the server, and must not cost others a session.
            if error.stage() == Stage::Connect && error.kind() != ErrorKind::Timeout {
                peer.retire(error);
            }
        })
    }

    fn jar(&self, keeps_new: bool) -> Jar<'_> {
        let cookies = &self.cookies;
        Jar { cookies, keeps_new }
    }

    fn url(&self) -> &Arc<Url> {
        self.moved_to.get().unwrap_or(&self.url)
    }

    fn headers(&self, peer: &Peer, era: Era) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(self.endpoint.headers.len() + 12);
        for (name, value) in &self.endpoint.headers {
            headers.append(name, value.clone());
        }
        let revision = match era {
            Era::Legacy => peer.revision.get(),
            _ => Some(&Revision::LATEST),
        };
        if let Some(revision) = revision {
            let date = HeaderValue::from_static(revision.as_str());
            headers.insert(header::PROTOCOL_VERSION, date);
        }
        if let (Era::Legacy, Some(id)) = (era, self.id.get()) {
            headers.insert(header::SESSION_ID, id.clone());
        }
        headers
    }

    /// Keeps what a reply in the handshake says about later requests.
    fn learn(&self, reply: &Reply, era: Era) {
        if *reply.url() != self.url && reply.url().origin() == self.url.origin() {
            self.moved_to.get_or_init(|| reply.url().clone());
        }
        let id = reply.headers().get(header::SESSION_ID);
        // A copy, since the header shares the socket's whole buffer.
        let id = id.and_then(|id| HeaderValue::from_bytes(id.as_bytes()).ok());
        if let Some(mut id) = id.filter(|id| era == Era::Legacy && !id.is_empty()) {
            id.set_sensitive(true);
            self.id.get_or_init(|| id);
        }
    }
}

fn mirror(message: &Message, request: &Request<'_>, era: Era) -> Mirrored {
    let (Era::Modern, Message::Request { method, params, .. }) = (era, message) else {
        return Vec::new();
    };
    let mut mirrored = Vec::with_capacity(2);
    let value = match &**method {
        "tools/call" => const { HeaderValue::from_static("tools/call") },
        other => header::encode(other),
    };
    mirrored.push((header::METHOD, value));
    if let Some(name) = header::name_member(method).and_then(|member| params.text(member)) {
        mirrored.push((header::NAME, header::encode(&name)));
    }
    if let Some(param_headers) = request.param_headers {
        mirrored.extend(param_headers.headers(params.get("arguments")));
    }
    mirrored
}

/// Reads a body that should be one JSON text. Some servers put lines of them, or events, there.
fn receive_body(peer: &Arc<Peer>, body: &Bytes, id: u64) -> Option<Outcome> {
    peer.receive(body, Some(id)).or_else(|| {
        let lines = body.split(|&byte| byte == b'\n');
        let lines = lines.map(|line| line.strip_prefix(b"data:").unwrap_or(line).trim_ascii());
        let mut messages = lines.filter(|line| line.starts_with(b"{") && line.len() < body.len());
        messages.find_map(|line| peer.receive(&body.slice_ref(line), Some(id)))
    })
}
