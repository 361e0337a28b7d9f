//! An HTTP endpoint that is being served.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode, header};
use tokio::net::TcpListener;
use toolrail_registry::{Caller, Service};
use toolrail_transport::server::{Admission, HttpService, Listener, Options, Routes};

use super::{McpHandler, Seal};

/// An MCP endpoint that is accepting clients. Dropping it ends every call at once.
#[derive(Debug)]
pub struct Listening {
    listener: Listener,
    url: String,
}

impl Listening {
    /// Where a client on this machine finds it.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The address that it listens on, with the port that was picked if 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// Stops accepting, and gives calls in flight `limits.shutdown_timeout` to finish.
    pub async fn stop(self) {
        self.listener.stop().await;
    }

    /// Makes the [`url`](Self::url) name the SSE transport. Both are served either way.
    #[must_use]
    pub fn with_sse_url(mut self, sse: bool) -> Self {
        if sse {
            self.url = self.url.replace("/mcp", "/sse");
        }
        self
    }

    /// Starts serving on `address`.
    pub async fn bind(address: SocketAddr, service: HttpService) -> io::Result<Self> {
        let listener = Listener::start(TcpListener::bind(address).await?, service)?;
        let mut address = listener.address();
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        let url = format!("{}://{address}/mcp", listener.scheme());
        Ok(Self { listener, url })
    }
}

/// Serves one service to whoever can reach the port. Port 0 picks a free one.
pub async fn listen(
    service: Service,
    host: &str,
    port: u16,
    options: Options,
) -> io::Result<Listening> {
    let seal = Arc::new(Seal::new(None, options.input_timeout));
    let routes = OneService {
        handler: Arc::new(McpHandler::new(&options.name, service, seal)),
    };
    let service = HttpService::new(Arc::new(routes), options);
    Listening::bind(resolve(host, port).await?, service).await
}

/// One address for `host`, IPv4 where it has both, so that a taken port is never side-stepped.
pub async fn resolve(host: &str, port: u16) -> io::Result<SocketAddr> {
    let addresses = tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await?;
    let first = addresses.min_by_key(SocketAddr::is_ipv6);
    first.ok_or_else(|| io::ErrorKind::AddrNotAvailable.into())
}

struct OneService {
    handler: Arc<McpHandler>,
}

#[async_trait]
impl Routes for OneService {
    async fn admit(
        &self,
        mount: &str,
        head: &Parts,
        _: Option<IpAddr>,
    ) -> Result<Admission, Response<Bytes>> {
        if !mount.is_empty() {
            let mut missing = Response::default();
            *missing.status_mut() = StatusCode::NOT_FOUND;
            return Err(missing);
        }
        let caller = head
            .headers
            .get(header::AUTHORIZATION)
            .and_then(Caller::from_authorization);
        Ok(Admission::new(
            self.handler.clone(),
            caller.unwrap_or_default(),
        ))
    }
}
