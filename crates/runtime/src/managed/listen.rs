//! Serves a service of this process on a port: to our own clients, and to others only as configured.

use std::io;
use std::net::IpAddr;
use std::sync::Arc;

use arc_swap::{ArcSwap, ArcSwapOption};
use async_trait::async_trait;
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode, header};
use subtle::ConstantTimeEq;
use toolrail_config::{Limits, Transport};
use toolrail_mcp::server::{Listening, McpHandler, Seal, resolve};
use toolrail_registry::{CallContext, CallError, Caller, ErrorKind, Events, Service};
use toolrail_transport::server::{Admission, HttpService, Options, Routes};

use crate::credentials::{Authenticator, OFF_LOOPBACK};
use crate::providers::TOKEN_HEADER;

/// Where a service listens, and for whom.
pub(crate) struct Endpoint<'a> {
    pub(crate) name: &'a str,
    pub(crate) host: &'a str,
    pub(crate) port: u16,
    pub(crate) transport: Transport,
    /// What our own clients send. With none, everyone counts as one of them.
    pub(crate) token: Option<String>,
    pub(crate) others: Option<Arc<Others>>,
}

/// How callers without the token are served: under `gateway.auth`, and through the layers.
pub(crate) struct Others {
    pub(crate) authenticator: Arc<ArcSwap<Authenticator>>,
    pub(crate) events: Events,
    /// Replaced with each generation.
    pub(crate) service: ArcSwapOption<Service>,
}

struct OwnRoutes {
    own: Arc<McpHandler>,
    seal: Arc<Seal>,
    host: String,
    exposure: Option<&'static str>,
    token: Option<String>,
    others: Option<Arc<Others>>,
}

/// Serves `service` with no sessions on streamable HTTP.
pub(crate) async fn listen(
    service: Service,
    endpoint: Endpoint<'_>,
    limits: &Limits,
) -> io::Result<Listening> {
    let address = resolve(endpoint.host, endpoint.port).await?;
    let exposure = (!address.ip().is_loopback()).then_some(OFF_LOOPBACK);
    if let Some(others) = &endpoint.others {
        let verifier = others.authenticator.load().verifier(exposure);
        verifier.map_err(|why| io::Error::new(io::ErrorKind::InvalidInput, why))?;
    }
    let seal = Arc::new(Seal::new(None, limits.input_timeout));
    let routes = OwnRoutes {
        own: Arc::new(McpHandler::new(endpoint.name, service, seal.clone())),
        seal,
        host: endpoint.host.into(),
        exposure,
        token: endpoint.token,
        others: endpoint.others,
    };
    let mut options = server_options(endpoint.name, limits);
    options.stateless = true;
    let listening = Listening::bind(address, HttpService::new(Arc::new(routes), options)).await?;
    Ok(listening.with_sse_url(endpoint.transport == Transport::Sse))
}

pub(crate) fn server_options(name: &str, limits: &Limits) -> Options {
    let mut options = Options::new(name, env!("CARGO_PKG_VERSION"));
    options.max_message_bytes = limits.max_message_bytes;
    options.max_sessions = limits.max_sessions;
    // The other half is for the sockets and pipes to providers.
    #[cfg(unix)]
    if let Some(files) = toolrail_transport::process::open_file_limit() {
        options.max_connections = files / 2;
    }
    options.max_connections = limits.max_connections.unwrap_or(options.max_connections);
    options.request_timeout = limits.request_timeout;
    options.session_idle_timeout = limits.session_idle_timeout;
    options.input_timeout = limits.input_timeout;
    options.shutdown_timeout = limits.shutdown_timeout;
    options
}

#[async_trait]
impl Routes for OwnRoutes {
    async fn admit(
        &self,
        mount: &str,
        head: &Parts,
        _: Option<IpAddr>,
    ) -> Result<Admission, Response<Bytes>> {
        if !mount.is_empty() {
            return Err(reply(StatusCode::NOT_FOUND, "MCP is at /mcp"));
        }
        let authorization = head.headers.get(header::AUTHORIZATION);
        let mut caller = authorization
            .and_then(Caller::from_authorization)
            .unwrap_or_default();
        let sent = head.headers.get(TOKEN_HEADER).map(HeaderValue::as_bytes);
        let is_token = |token: &String| token.as_bytes().ct_eq(sent.unwrap_or_default()).into();
        if self.token.as_ref().is_none_or(is_token) {
            return Ok(Admission::new(self.own.clone(), caller).irrevocable());
        }
        let others = self
            .others
            .as_ref()
            .ok_or_else(|| reply(StatusCode::UNAUTHORIZED, NOT_OURS))?;
        let unavailable = || reply(StatusCode::SERVICE_UNAVAILABLE, "it is not serving yet");
        let verifier = others.authenticator.load().verifier(self.exposure);
        let mut expires_at = None;
        if let Some(verifier) = verifier.map_err(|_| unavailable())? {
            let access = verifier.verify(authorization).await;
            caller = access
                .as_ref()
                .map(|access| access.caller().clone())
                .unwrap_or_default();
            expires_at = access.as_ref().ok().and_then(|access| access.expires_at());
            if let Err(denial) = access.and_then(|access| access.permit(None)) {
                let cx = CallContext::new().with_extension(caller);
                let reason = CallError::new(ErrorKind::Denied, denial.to_string());
                others.events.refused(None, &cx, None, reason);
                return Err(reply(denial.status(), &denial.to_string()));
            }
        }
        let service = Service::clone(&*others.service.load_full().ok_or_else(unavailable)?);
        let handler = McpHandler::new("", service, self.seal.clone()).events(others.events.clone());
        Ok(Admission::new(Arc::new(handler), caller).expires_at(expires_at))
    }

    async fn still_admits(&self, _: &str, authorization: Option<&HeaderValue>) -> bool {
        let verifier = self
            .others
            .as_ref()
            .map(|others| others.authenticator.load().verifier(self.exposure));
        match verifier {
            Some(Ok(Some(verifier))) => verifier.still_grants(authorization, None).await,
            Some(Ok(None)) => true,
            Some(Err(_)) | None => false,
        }
    }

    fn allows_host(&self, host: &str) -> bool {
        let name = host.rsplit_once(':').map_or(host, |(name, _port)| name);
        name.eq_ignore_ascii_case(&self.host)
    }
}

const NOT_OURS: &str = "this server answers only the toolrail that started it; to open it, give its entry `auth: none`";

fn reply(status: StatusCode, text: &str) -> Response<Bytes> {
    let mut response = Response::new(Bytes::copy_from_slice(text.as_bytes()));
    *response.status_mut() = status;
    response
}
