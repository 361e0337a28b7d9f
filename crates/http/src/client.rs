//! Sends a request on a pooled connection, or through the host program's own client.

use std::fmt;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, Response, Uri};
use toolrail_error::{CallError, ErrorKind, Stage};
use toolrail_wire::Encoded;
use url::Url;

use crate::body::{ResponseBody, Source};
use crate::dialer::Dialer;
use crate::failure::Failure;
use crate::options::Options;
use crate::pool::Pool;
use crate::resolver::Resolver;
use crate::upload::Upload;

/// Sends HTTP requests to any origin. Its clones share one pool of connections.
///
/// It follows no redirect, adds no header but `Host`, `User-Agent` and `Accept-Encoding`, and repeats
/// a request only if the server provably did not process it.
#[derive(Clone)]
pub struct HttpClient {
    backend: Backend,
    write_timeout: Option<Duration>,
}

#[derive(Clone)]
enum Backend {
    Pool(Arc<Pool>),
    /// A client that the host program has configured.
    Reqwest(reqwest::Client),
}

/// In the extensions of a response from a host's client, which may have followed redirects.
#[derive(Clone)]
pub struct FinalUrl(pub Url);

impl HttpClient {
    /// A client that has no connection yet.
    pub fn new(options: &Options) -> Self {
        match &options.client {
            Some(client) => Self {
                backend: Backend::Reqwest(client.clone()),
                write_timeout: options.write_timeout,
            },
            None => Self::pooled(options, Resolver::default()),
        }
    }

    /// A client that connects to the name `host` only at the addresses that `allows` accepts. It
    /// never uses the host program's own client, which could not be held to that.
    pub fn checking_addresses(
        options: &Options,
        host: &str,
        allows: impl Fn(IpAddr) -> bool + Send + Sync + 'static,
    ) -> Self {
        let resolver = Resolver {
            checked: Some((host.to_owned(), Arc::new(allows))),
        };
        Self::pooled(options, resolver)
    }

    fn pooled(options: &Options, resolver: Resolver) -> Self {
        Self {
            backend: Backend::Pool(Pool::new(Dialer::new(options, resolver))),
            write_timeout: options.write_timeout,
        }
    }

    /// Sends a request to its absolute URI, and returns once the response's head has arrived.
    ///
    /// # Errors
    /// If no response came. Any status is a response.
    pub async fn send(&self, request: Request<Bytes>) -> Result<Response<ResponseBody>, CallError> {
        self.send_encoded(request.map(Encoded::from)).await
    }

    /// As [`send`](Self::send), for a body in several pieces.
    ///
    /// # Errors
    /// If no response came.
    pub async fn send_encoded(
        &self,
        request: Request<Encoded>,
    ) -> Result<Response<ResponseBody>, CallError> {
        let (mut head, body) = request.into_parts();
        let uri = std::mem::take(&mut head.uri);
        let has_plain_host = uri
            .authority()
            .is_some_and(|host| !host.as_str().contains('@'));
        if !has_plain_host || !matches!(uri.scheme_str(), Some("http" | "https")) {
            let message = "a request needs an http:// or https:// URL with no user or password";
            return Err(
                CallError::new(ErrorKind::InvalidRequest, message).with_stage(Stage::Connect)
            );
        }
        let (body, progress) = Upload::new(body);
        let request = &mut Request::from_parts(head, body);
        let sent = pin!(async {
            let response = match &self.backend {
                Backend::Pool(pool) => pool.send(&uri, request).await.map(|r| r.map(Source::Pool)),
                Backend::Reqwest(client) => send_with(client, &uri, request).boxed().await,
            };
            let response = response.map_err(|failure| failure.of_request(&uri))?;
            ResponseBody::decoded(response)
        });
        match progress.zip(self.write_timeout) {
            Some((progress, limit)) => progress.unless_stalled(limit, sent).boxed().await,
            None => sent.await,
        }
    }
}

impl fmt::Debug for FinalUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::address::redact_url(&self.0))
    }
}

impl fmt::Debug for HttpClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpClient").finish_non_exhaustive()
    }
}

async fn send_with(
    client: &reqwest::Client,
    uri: &Uri,
    request: &mut Request<Upload>,
) -> Result<Response<Source>, Failure> {
    *request.uri_mut() = uri.clone();
    let request = std::mem::take(request)
        .map(Upload::into_reqwest)
        .try_into()?;
    let mut theirs = client.execute(request).await?;
    let mut response = Response::new(());
    *response.status_mut() = theirs.status();
    *response.headers_mut() = std::mem::take(theirs.headers_mut());
    response
        .extensions_mut()
        .insert(FinalUrl(theirs.url().clone()));
    Ok(response.map(|()| Source::Reqwest(Box::new(theirs))))
}
