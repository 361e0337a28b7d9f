//! Opens a byte stream to an origin: TCP, then the proxy if there is one, then TLS.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use http::Uri;
use hyper::rt::{Read, Write};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use toolrail_io::BatchedStream;
use tower::{Service, ServiceExt};

use crate::failure::BoxError;
use crate::options::{Options, Proxy};
use crate::resolver::Resolver;
use crate::tls::Tls;

pub(crate) struct Dialer {
    tcp: HttpConnector<Resolver>,
    proxies: Matcher,
    /// Only a proxy that was named for this server may lead to loopback.
    proxies_loopback: bool,
    timeout: Duration,
    tls: Tls,
}

pub(crate) struct Dialed {
    pub(crate) stream: Box<dyn Stream>,
    /// The proxy at the other end, if it forwards each request rather than tunnels the stream.
    pub(crate) forwarding_proxy: Option<Intercept>,
}

pub(crate) trait Stream: Read + Write + Connection + Send + Sync + Unpin {}

impl<T: Read + Write + Connection + Send + Sync + Unpin> Stream for T {}

/// TCP probes a silent server this often, and ends the socket after so many unanswered probes.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);
const KEEP_ALIVE_PROBES: u32 = 3;

impl Dialer {
    pub(crate) fn new(options: &Options, resolver: Resolver) -> Self {
        let mut tcp = HttpConnector::new_with_resolver(resolver);
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEP_ALIVE_INTERVAL));
        tcp.set_keepalive_interval(Some(KEEP_ALIVE_INTERVAL));
        tcp.set_keepalive_retries(Some(KEEP_ALIVE_PROBES));
        Self {
            tcp,
            proxies: match &options.proxy {
                Proxy::System => Matcher::from_system(),
                Proxy::Direct => Matcher::builder().build(),
                Proxy::Url(url) => Matcher::builder().all(url.as_str()).build(),
            },
            proxies_loopback: matches!(options.proxy, Proxy::Url(_)),
            timeout: options.connect_timeout,
            tls: options.tls.clone(),
        }
    }

    pub(crate) async fn dial(&self, uri: &Uri) -> Result<Dialed, BoxError> {
        let proxy = self.proxies.intercept(uri);
        let proxy = proxy.filter(|_| self.proxies_loopback || !is_loopback(uri));
        let stream = tokio::time::timeout(self.timeout, self.open(uri, proxy.as_ref())).await;
        Ok(Dialed {
            stream: stream.map_err(io::Error::from)??,
            forwarding_proxy: proxy.filter(|proxy| !is_https(uri) && !is_socks(proxy)),
        })
    }

    async fn open(
        &self,
        uri: &Uri,
        proxy: Option<&Intercept>,
    ) -> Result<Box<dyn Stream>, BoxError> {
        let batched =
            |stream: TokioIo<TcpStream>| TokioIo::new(BatchedStream::from(stream.into_inner()));
        let mut tcp = self.tcp.clone().map_response(batched);
        let first_hop = proxy.map_or(uri, Intercept::uri);
        if !is_https(uri) && first_hop.scheme_str() == Some("http") {
            return Ok(Box::new(tcp.call(first_hop.clone()).await?));
        }
        if let Some(proxy) = proxy.filter(|proxy| is_socks(proxy)) {
            let resolves_here = first_hop.scheme_str() == Some("socks5");
            let mut socks = SocksV5::new(first_hop.clone(), tcp).local_dns(resolves_here);
            if let Some((user, password)) = proxy.raw_auth() {
                socks = socks.with_auth(user.into(), password.into());
            }
            if !is_https(uri) {
                return Ok(Box::new(socks.call(uri.clone()).await?));
            }
            let mut tunnelled = HttpsConnector::from((socks, self.tls.configs()?.to_origin));
            return Ok(Box::new(tunnelled.call(uri.clone()).await?));
        }
        let tls = self.tls.configs()?;
        let Some(proxy) = proxy else {
            let mut direct = HttpsConnector::from((tcp, tls.to_origin.clone()));
            return Ok(Box::new(direct.call(uri.clone()).await?));
        };
        let mut to_proxy = HttpsConnector::from((tcp, tls.to_proxy.clone()));
        if !is_https(uri) {
            return Ok(Box::new(to_proxy.call(first_hop.clone()).await?));
        }
        let tunnel = Tunnel::new(first_hop.clone(), to_proxy);
        let tunnel = proxy
            .basic_auth()
            .cloned()
            .into_iter()
            .fold(tunnel, Tunnel::with_auth);
        let mut tunnelled = HttpsConnector::from((tunnel, tls.to_origin.clone()));
        Ok(Box::new(tunnelled.call(uri.clone()).await?))
    }
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

fn is_socks(proxy: &Intercept) -> bool {
    matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h"))
}

fn is_loopback(uri: &Uri) -> bool {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}
