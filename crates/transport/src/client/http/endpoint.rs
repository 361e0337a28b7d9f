//! The one way out for HTTP requests, which gives each its credentials.

use std::sync::Arc;

use futures_util::FutureExt;
use http::header::AUTHORIZATION;
use http::{HeaderMap, Method, Request, StatusCode, Uri};
use toolrail_auth::{Credentials, Outbound, Rejection, net};
use toolrail_error::TokenRefusal;
use toolrail_http::{Cookies, HttpClient, retry_after, take_login};
use url::Url;

use super::reply::Reply;
use super::{Http, HttpTransport};
use crate::client::peer::CallerContext;
use crate::client::{Delivery, Error, ErrorKind, Stage};
use crate::wire::Encoded;

/// A server's address and connection pool, shared by all of its sessions.
pub(in crate::client) struct Endpoint {
    pub(super) options: Http,
    /// The URL without user and password, which have moved to `headers`.
    pub(super) url: Arc<Url>,
    /// The same URL, parsed for requests.
    uri: Option<Uri>,
    pub(super) headers: HeaderMap,
    client: HttpClient,
}

/// The cookies that a request is sent with.
#[derive(Clone, Copy)]
pub(super) struct Jar<'a> {
    pub(super) cookies: &'a Cookies,
    /// Whether those that its reply sets may go with the connection's later requests.
    pub(super) keeps_new: bool,
}

const MAX_REDIRECTS: usize = 5;

impl Endpoint {
    pub(in crate::client) fn new(options: Http) -> Self {
        let mut url = options.url.clone();
        let mut headers = options.options.headers.clone();
        if let Some(login) = take_login(&mut url) {
            headers.entry(AUTHORIZATION).or_insert(login);
        }
        let client = HttpClient::new(&options.options);
        Self {
            options,
            uri: url.as_str().parse().ok(),
            url: url.into(),
            headers,
            client,
        }
    }

    pub(in crate::client) fn transport(&self) -> HttpTransport {
        self.options.transport
    }

    pub(in crate::client) fn may_switch_transport(&self) -> bool {
        self.options.may_switch_transport
    }

    /// Sends a request, and once more if it was refused and the strategy has new credentials.
    pub(super) async fn send(
        &self,
        method: Method,
        url: &Arc<Url>,
        headers: impl Fn() -> HeaderMap,
        body: Option<&Encoded>,
        jar: Jar<'_>,
        context: &CallerContext,
    ) -> Result<Reply, Error> {
        let strategy = self.options.strategy.as_deref();
        let outbound = Outbound::new(&self.options.url, &context.caller, &context.run);
        let mut url = url.clone();
        let mut may_renew = true;
        let mut redirects = 0;
        loop {
            let credentials = match strategy {
                Some(strategy) => strategy.credentials(&outbound).await.map_err(no_token)?,
                None => Credentials::default(),
            };
            let mut request = Request::new(body.cloned().unwrap_or_default());
            *request.method_mut() = method.clone();
            *request.uri_mut() = match &self.uri {
                Some(uri) if url == self.url => uri.clone(),
                _ => url.as_str().parse().map_err(|_| unusable(&url))?,
            };
            *request.headers_mut() = headers();
            credentials.apply(request.headers_mut());
            jar.cookies.apply(request.headers_mut());
            let mut reply = Reply::new(self.client.send_encoded(request).await?, url.clone());
            if jar.keeps_new {
                jar.cookies.store(reply.headers());
            }
            if let Some(next) = reply.redirect().filter(|_| redirects < MAX_REDIRECTS) {
                url = next.into();
                redirects += 1;
                continue;
            }
            let status = reply.status();
            if status != StatusCode::UNAUTHORIZED && status != StatusCode::FORBIDDEN {
                let sender = strategy.filter(|_| !credentials.is_empty());
                reply.withdrawal = sender.and_then(|strategy| strategy.withdrawal(&outbound));
                return Ok(reply);
            }
            let rejection = Rejection::new(status, reply.headers(), credentials);
            let advice = match strategy {
                Some(strategy) => {
                    if std::mem::take(&mut may_renew)
                        && (strategy.renew(&outbound, &rejection).await).map_err(no_token)?
                    {
                        continue;
                    }
                    strategy.advice(&outbound, &rejection)
                }
                None => "check the credentials in its `headers` or `auth`".to_owned(),
            };
            // Neither the body nor the challenge is shown: servers repeat the token in them.
            let is_callers = strategy.is_some_and(|it| it.sends_callers_token(&outbound));
            let error = self.answered(&reply);
            let body = reply.error_body().boxed().await;
            let advice = granted_paths(&body).unwrap_or(advice);
            return Err(error
                .with_challenge(rejection.challenge.is_some())
                .with_token_refusal(token_refusal(&rejection).filter(|_| is_callers))
                .with_answer(&body)
                .with_kind(ErrorKind::Unauthorized)
                .with_remedy(advice));
        }
    }

    /// The error for a status that says no more than itself.
    pub(super) fn answered(&self, reply: &Reply) -> Error {
        let status = reply.status();
        let url = net::redact_url(&self.options.url);
        let error = Error::new(ErrorKind::Unavailable, format!("{url} answered {status}"));
        let error = match status.as_u16() {
            300..=399 => error.with_remedy(
                "only a 307 or 308 within the origin is followed; put the final address in `url`",
            ),
            404 | 405 => error.with_remedy("check the path in `url`, which often ends in /mcp"),
            _ => error,
        };
        let ran = !status.is_client_error() && !status.is_redirection();
        let delivery = if ran {
            Delivery::Unknown
        } else {
            Delivery::Rejected
        };
        error
            .with_status(status)
            .with_delivery(delivery)
            .with_retry_after(retry_after(status, reply.headers()))
    }
}

/// What a new token could cure. A plain 403 says that this user may not, whatever the token.
fn token_refusal(rejection: &Rejection) -> Option<TokenRefusal> {
    if rejection.parameter("error").as_deref() == Some("insufficient_scope") {
        return Some(TokenRefusal::InsufficientScope(
            rejection.parameter("scope"),
        ));
    }
    (rejection.status == StatusCode::UNAUTHORIZED).then_some(TokenRefusal::Invalid)
}

/// The paths that another toolrail's 403 names as the credential's own.
fn granted_paths(body: &[u8]) -> Option<String> {
    let (_, rest) = std::str::from_utf8(body)
        .ok()?
        .split_once("; it may use ")?;
    let (paths, _) = rest.split_once('"')?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "/_-".contains(c);
    let is_view = |path: &str| path.contains("/agents/") && path.chars().all(is_plain);
    (paths.split(", ").all(is_view)).then(|| format!("its credential may use {paths}"))
}

fn unusable(url: &Url) -> Error {
    let message = format!("{} cannot be requested", net::redact_url(url));
    Error::new(ErrorKind::InvalidRequest, message).before(Stage::Connect)
}

fn no_token(error: toolrail_auth::Error) -> Error {
    let kind = match error.kind() {
        toolrail_auth::ErrorKind::Context => ErrorKind::InvalidRequest,
        toolrail_auth::ErrorKind::Unavailable => ErrorKind::Unavailable,
        _ => ErrorKind::Unauthorized,
    };
    Error::new(kind, error.to_string())
        .before(Stage::Token)
        .with_source(error)
}
