//! Tells a client that a provider has turned down its token, so that it gets another (RFC 6750).

use http::header::{HOST, WWW_AUTHENTICATE};
use http::request::Parts;
use http::{HeaderName, HeaderValue, Request, Response, StatusCode, Uri};
use toolrail_error::TokenRefusal;

use super::Routes;

/// The headers that say under which address a client with a token knows us.
pub(super) struct Address([Option<HeaderValue>; 2]);

const NAMES: [HeaderName; 2] = [HOST, HeaderName::from_static("x-forwarded-proto")];

pub(super) fn status(refusal: &TokenRefusal) -> StatusCode {
    match refusal {
        TokenRefusal::Invalid => StatusCode::UNAUTHORIZED,
        TokenRefusal::InsufficientScope(_) => StatusCode::FORBIDDEN,
    }
}

impl Address {
    pub(super) fn of(head: &Parts) -> Self {
        Self(NAMES.map(|name| head.headers.get(name).cloned()))
    }

    /// Adds our own challenge to a response that is about a refused token. Of the provider's, only
    /// the scope is kept: its metadata is about another resource.
    pub(super) fn challenge<B>(self, response: &mut Response<B>, uri: &Uri, routes: &dyn Routes) {
        let (error, scope) = match response.extensions_mut().remove::<TokenRefusal>() {
            None => return,
            Some(TokenRefusal::Invalid) => ("invalid_token", None),
            Some(TokenRefusal::InsufficientScope(scope)) => ("insufficient_scope", scope),
        };
        let (mut head, ()) = Request::new(()).into_parts();
        head.uri = uri.clone();
        let headers = NAMES.into_iter().zip(self.0);
        head.headers
            .extend(headers.filter_map(|(name, value)| Some((name, value?))));
        let mut challenge = format!("Bearer error=\"{error}\"");
        let is_plain = |byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\';
        for (name, value) in [
            ("scope", scope),
            ("resource_metadata", routes.resource_metadata(&head)),
        ] {
            if let Some(value) = value.filter(|value| value.bytes().all(is_plain)) {
                challenge += &format!(", {name}=\"{value}\"");
            }
        }
        let challenge = HeaderValue::try_from(challenge).map(|it| (WWW_AUTHENTICATE, it));
        response.headers_mut().extend(challenge);
    }
}
