//! What the owner of an HTTP service decides: who may call, and what is served where.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use http::request::Parts;
use http::{HeaderValue, Response};
use toolrail_auth::Caller;

use crate::server::Handler;

/// The paths of an [`HttpService`](super::HttpService). It is asked anew for every request.
#[async_trait]
pub trait Routes: Send + Sync {
    /// Admits a request for the MCP endpoints under `mount`: `""` for `/mcp` and `/sse`, `"/a"`
    /// for `/a/mcp` and `/a/sse`. `client` is the address that it came from.
    ///
    /// # Errors
    /// The response that turns the request away.
    async fn admit(
        &self,
        mount: &str,
        head: &Parts,
        client: Option<IpAddr>,
    ) -> Result<Admission, Response<Bytes>>;

    /// Whether a request that was admitted with this `Authorization` header still would be. It is
    /// asked each second for every session and open stream, which end when the answer is no.
    async fn still_admits(&self, _mount: &str, _authorization: Option<&HeaderValue>) -> bool {
        true
    }

    /// Answers a `GET` for any other path; `None` is 404. Such a request has its client's
    /// `SocketAddr` among its extensions.
    async fn page(&self, _head: &Parts) -> Option<Response<Bytes>> {
        None
    }

    /// Answers a `GET` with these server-sent events, in place of a [`page`](Self::page).
    async fn events(&self, _head: &Parts) -> Option<BoxStream<'static, Bytes>> {
        None
    }

    /// Answers a `POST` to any other path, whose body is short; `None` is 404.
    async fn post(&self, _head: &Parts, _body: Bytes) -> Option<Response<Bytes>> {
        None
    }

    /// The URL of the OAuth metadata of the endpoint that a request was for, if there is any.
    fn resource_metadata(&self, _head: &Parts) -> Option<String> {
        None
    }

    /// The path under which a proxy offers these routes, such as `/team`, if it strips one.
    fn public_path(&self) -> Option<String> {
        None
    }

    /// Whether a `Host`, as sent, is accepted. Loopback and the socket's own address always are.
    fn allows_host(&self, _host: &str) -> bool {
        false
    }

    /// Whether `origin` is that of the owner's own pages, which may call anything but MCP.
    fn is_own_origin(&self, _origin: &str, _host: &str) -> bool {
        false
    }

    /// Whether pages of this `Origin` may call from a browser. Loopback origins are never turned
    /// away, but only those allowed here get the CORS headers that let a page read a reply.
    fn allows_origin(&self, _origin: &str) -> bool {
        false
    }
}

/// Who is calling, and what answers them.
pub struct Admission {
    pub(super) handler: Arc<dyn Handler>,
    pub(super) caller: Caller,
    pub(super) expires_at: Option<SystemTime>,
    pub(super) revocable: bool,
    pub(super) mount: Option<String>,
}

impl Admission {
    /// Only `caller` can use a session that it opens. An anonymous caller with a session is known
    /// to the handler by that session.
    pub fn new(handler: Arc<dyn Handler>, caller: Caller) -> Self {
        Self {
            handler,
            caller,
            expires_at: None,
            revocable: true,
            mount: None,
        }
    }

    /// Says that this admission stands, so that [`Routes::still_admits`] is not asked about it.
    #[must_use]
    pub fn irrevocable(mut self) -> Self {
        self.revocable = false;
        self
    }

    /// Says that the request counts as one under this mount, for its session and for
    /// [`Routes::still_admits`].
    #[must_use]
    pub fn under(mut self, mount: Option<String>) -> Self {
        self.mount = mount;
        self
    }

    /// Says when the credential expires. The streams on which it listens end then.
    #[must_use]
    pub fn expires_at(mut self, time: Option<SystemTime>) -> Self {
        self.expires_at = time;
        self
    }
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission")
            .field("caller", &self.caller)
            .finish_non_exhaustive()
    }
}
