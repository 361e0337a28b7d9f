//! Sends each HTTP request to the transport or page that its path names.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt};
use http::request::Parts;
use http::{HeaderValue, Method, Request, StatusCode, header};
use tokio::time::Instant;
use toolrail_auth::{Caller, CallerKey};

use super::body::{self, RequestBody};
use super::challenge::Address;
use super::credential::Credential;
use super::response::{self, Refusal, Response};
use super::sessions::Sessions;
use super::{Admission, Routes, origin, sse, streamable};
use crate::server::options::Server;

/// The longest body of a request that is not for MCP.
const MAX_POST_BYTES: usize = 1 << 20;

/// The state of one [`HttpService`](super::HttpService). Dropping it ends every call.
pub(super) struct Dispatcher {
    pub(super) server: Arc<Server>,
    pub(super) routes: Arc<dyn Routes>,
    pub(super) sessions: Arc<Sessions>,
}

/// A request for an MCP endpoint that the routes have admitted.
pub(super) struct AdmittedRequest<'a> {
    pub(super) dispatcher: &'a Dispatcher,
    pub(super) mount: &'a str,
    pub(super) admission: Admission,
    pub(super) credential: &'a Credential,
}

impl AdmittedRequest<'_> {
    /// Who sent it. An anonymous client is known by the session that it names.
    pub(super) fn sender(&self, session_id: Option<&str>) -> CallerKey {
        match session_id {
            Some(id) if self.admission.caller.is_anonymous() => Caller::session(id).key(),
            _ => self.admission.caller.key(),
        }
    }
}

impl Dispatcher {
    /// Not an `async fn`, whose future would keep room for the request beside its parts.
    pub(super) fn respond(
        &self,
        request: Request<impl RequestBody>,
        local: Option<IpAddr>,
        client: Option<SocketAddr>,
    ) -> impl Future<Output = Response> {
        let (mut head, body) = request.into_parts();
        async move {
            let is_page = || endpoint(head.uri.path()).is_none();
            let browser = match origin::check(&head, local, &*self.routes, is_page) {
                Ok(browser) => browser,
                Err(refusal) => return refusal.into(),
            };
            let mut response = match &browser {
                Some(_) if head.method == Method::OPTIONS => origin::preflight(&head),
                _ => (self.route(&mut head, body, client).await).unwrap_or_else(Response::from),
            };
            if let Some(origin) = browser {
                origin::share(&mut response, origin);
            }
            response
        }
    }

    async fn route(
        &self,
        head: &mut Parts,
        body: impl RequestBody,
        client: Option<SocketAddr>,
    ) -> Result<Response, Refusal> {
        let Some((mount, endpoint)) = endpoint(head.uri.path()) else {
            if let Some(address) = client {
                head.extensions.insert(address);
            }
            return self.page(head, body).boxed().await;
        };
        // An SSE client that reaches us past the proxy posts to the public path too.
        let public_path = (endpoint == "messages").then(|| self.routes.public_path());
        let unprefixed = public_path
            .flatten()
            .and_then(|path| mount.strip_prefix(&path));
        let mount = unprefixed
            .filter(|rest| rest.is_empty() || rest.starts_with('/'))
            .unwrap_or(mount);
        let client = client.map(|address| address.ip().to_canonical());
        let mut admission = match self.routes.admit(mount, head, client).await {
            Ok(admission) => admission,
            Err(refusal) => return Ok(response::whole(refusal)),
        };
        let other_mount = admission.mount.take();
        let mount = other_mount.as_deref().unwrap_or(mount);
        let admitted_at = Instant::now();
        let credential = Credential {
            routes: self.routes.clone(),
            mount: mount.into(),
            authorization: head.headers.get(header::AUTHORIZATION).cloned(),
            expires_at: admission.expires_at,
            revocable: admission.revocable,
        };
        let admitted = &AdmittedRequest {
            credential: &credential,
            dispatcher: self,
            mount,
            admission,
        };
        let address = credential.authorization.as_ref().map(|_| Address::of(head));
        let sessions = !self.server.options.stateless;
        let response = match (endpoint, &head.method) {
            ("mcp", &Method::POST) => streamable::post(admitted, &mut head.headers, body).await,
            ("mcp", &Method::GET) if sessions => {
                streamable::get(admitted, &head.headers).boxed().await
            }
            ("mcp", &Method::DELETE) if sessions => {
                streamable::delete(admitted, &head.headers).boxed().await
            }
            ("sse", &Method::GET) => sse::open(admitted),
            ("messages", &Method::POST) => {
                sse::post(admitted, head.uri.query(), &head.headers, body)
                    .boxed()
                    .await
            }
            ("sse", _) => Ok(not_allowed("GET")),
            _ => Ok(not_allowed("POST")),
        };
        let mut response = response?;
        if let Some(address) = address {
            address.challenge(&mut response, &head.uri, &*self.routes);
        }
        Ok(credential.limit(response, admitted_at).await)
    }

    async fn page(&self, head: &Parts, mut body: impl RequestBody) -> Result<Response, Refusal> {
        if head.method == Method::GET
            && let Some(events) = self.routes.events(head).await
        {
            let stopping = self.server.stopping.clone().cancelled_owned();
            return Ok(response::events(
                events.map(Into::into).take_until(stopping).boxed(),
            ));
        }
        let page = match head.method {
            Method::GET | Method::HEAD => self.routes.page(head).await,
            Method::POST => {
                match body::collect(
                    &mut body,
                    MAX_POST_BYTES,
                    &self.server.options,
                    Default::default(),
                )
                .await?
                {
                    Ok(body) => self.routes.post(head, body).await,
                    Err(_) => {
                        let reason = "the body is longer than 1 MiB, or there is no memory for it";
                        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, reason));
                    }
                }
            }
            _ => None,
        };
        let missing = "nothing is served here; MCP is at /mcp, and at /sse for the old transport";
        page.map(response::whole)
            .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, missing))
    }
}

impl Drop for Dispatcher {
    fn drop(&mut self) {
        self.server.stopped.cancel();
    }
}

/// Splits an MCP path into its mount and its last segment.
fn endpoint(path: &str) -> Option<(&str, &str)> {
    let (mount, last) = path.strip_suffix('/').unwrap_or(path).rsplit_once('/')?;
    let is_mcp = matches!(last, "mcp" | "sse" | "messages") && !mount.starts_with("/.well-known/");
    is_mcp.then_some((mount, last))
}

pub(super) fn not_allowed(allowed: &'static str) -> Response {
    let reason = format!("this request must be a {allowed}");
    let mut response = Response::from(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, &reason));
    let allowed = HeaderValue::from_static(allowed);
    response.headers_mut().insert(header::ALLOW, allowed);
    response
}
