//! An HTTP response from an MCP server, with the URL that it came from.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{CONTENT_TYPE, LOCATION};
use http::{HeaderMap, Response, StatusCode};
use toolrail_auth::Withdrawal;
use toolrail_http::{FinalUrl, ResponseBody};
use url::Url;

pub(super) struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    url: Arc<Url>,
    pub(super) body: ResponseBody,
    /// When the credentials that the request carried are withdrawn.
    pub(super) withdrawal: Option<Withdrawal>,
}

/// How long a stream may take to end after its last message, for its socket to be used again.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// The limits on the body of an error status, which only adds detail to a failure.
const MAX_ERROR_BODY: usize = 64 * 1024;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);

impl Reply {
    pub(super) fn new(response: Response<ResponseBody>, requested: Arc<Url>) -> Self {
        let (mut head, body) = response.into_parts();
        let redirected = head.extensions.remove::<FinalUrl>();
        Self {
            status: head.status,
            headers: head.headers,
            url: redirected.map_or(requested, |FinalUrl(url)| url.into()),
            body,
            withdrawal: None,
        }
    }

    pub(super) fn status(&self) -> StatusCode {
        self.status
    }

    pub(super) fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// Where the reply came from, after redirects.
    pub(super) fn url(&self) -> &Arc<Url> {
        &self.url
    }

    /// Where to repeat the request. Only 307 and 308 keep its method and body, and its credentials
    /// must not leave the origin.
    pub(super) fn redirect(&self) -> Option<Url> {
        if !matches!(self.status.as_u16(), 307 | 308) {
            return None;
        }
        let next = self
            .url
            .join(self.headers.get(LOCATION)?.to_str().ok()?)
            .ok()?;
        (next.origin() == self.url.origin()).then_some(next)
    }

    pub(super) fn is_event_stream(&self) -> bool {
        const TYPE: &[u8] = b"text/event-stream";
        let stated = self.headers().get(CONTENT_TYPE);
        let stated = stated.and_then(|value| value.as_bytes().get(..TYPE.len()));
        stated.is_some_and(|stated| stated.eq_ignore_ascii_case(TYPE))
    }

    /// The body that came with an error status, or nothing if it is long or slow.
    pub(super) async fn error_body(self) -> Bytes {
        let body =
            tokio::time::timeout(ERROR_BODY_TIMEOUT, self.body.collect(MAX_ERROR_BODY)).await;
        body.ok().and_then(Result::ok).unwrap_or_default()
    }

    /// Reads to the end without making anyone wait, so that the socket returns to the pool.
    pub(super) fn finish(self) {
        let mut body = self.body;
        if !matches!(body.chunk().now_or_never(), Some(Ok(None) | Err(_))) {
            let drain = async move { while let Ok(Some(_)) = body.chunk().await {} };
            tokio::spawn(tokio::time::timeout(DRAIN_TIMEOUT, drain));
        }
    }
}
