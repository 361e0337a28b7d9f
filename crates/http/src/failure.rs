//! Why an HTTP request got no whole reply, and what to do about that.

use std::error::Error as StdError;
use std::io;

use http::Uri;
use toolrail_error::{CallError, Delivery, ErrorKind, Stage};

use crate::address::redact_url;

pub(crate) type BoxError = Box<dyn StdError + Send + Sync>;

pub(crate) struct Failure {
    error: BoxError,
    /// The server may have seen the request.
    reached: bool,
}

/// The failure of a request that may have run.
#[cold]
pub(crate) fn in_doubt(kind: ErrorKind, message: String) -> CallError {
    CallError::new(kind, message)
        .with_stage(Stage::Call)
        .with_delivery(Delivery::Unknown)
}

impl Failure {
    /// The server has not processed the request.
    #[cold]
    pub(crate) fn unreached(error: impl Into<BoxError>) -> Self {
        Self {
            error: error.into(),
            reached: false,
        }
    }

    #[cold]
    pub(crate) fn broken(error: impl Into<BoxError>) -> Self {
        Self {
            error: error.into(),
            reached: true,
        }
    }

    pub(crate) fn of_reply(self) -> CallError {
        let message = format!("the reply broke off: {}", self.cause());
        in_doubt(self.kind(), message).with_source(self.error)
    }

    pub(crate) fn of_request(self, uri: &Uri) -> CallError {
        if let Some(error) = self.error.downcast_ref::<CallError>() {
            return error.clone();
        }
        let shown = redact_url(uri.to_string());
        let cause = self.cause();
        // In TLS 1.3 the server judges our certificate after we have begun to send.
        let refuses_us = cause.starts_with("received fatal alert")
            && ["Certificate", "UnknownCA", "HandshakeFailure"]
                .iter()
                .any(|alert| cause.contains(alert));
        if self.reached && !refuses_us {
            let message = format!("the request to {shown} broke off: {cause}");
            return in_doubt(self.kind(), message).with_source(self.error);
        }
        // hyper-util's connector has no error kinds, only these words.
        let says = |words| {
            self.chain()
                .any(|error| error.to_string().starts_with(words))
        };
        let remedy = if says("tunnel error") || says("unsupported scheme") || says("SOCKS") {
            "check the proxy in transport_options.proxy, HTTPS_PROXY, HTTP_PROXY or ALL_PROXY, or \
             list the host in NO_PROXY"
        } else if refuses_us {
            "TLS: if the server wants a client certificate, name it in transport_options.tls.cert"
        } else if says("dns error") {
            "check the host name in `url`"
        } else if self.kind() == ErrorKind::Timeout {
            "check the address and any firewall, or raise transport_options.timeout.connect"
        } else if cause.contains("certificate") {
            "TLS: to trust a private authority, name its certificate in transport_options.tls.ca \
             or SSL_CERT_FILE"
        } else if uri.scheme_str() == Some("https") && !cause.contains("os error") {
            "TLS failed: if the server speaks plain HTTP, use an http:// URL"
        } else {
            "check that the server is running, and the host and port in `url`"
        };
        CallError::new(self.kind(), format!("cannot connect to {shown}: {cause}"))
            .with_remedy(remedy)
            .with_source(self.error)
            .with_stage(Stage::Connect)
    }

    fn chain(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        let first: &(dyn StdError + 'static) = &*self.error;
        std::iter::successors(Some(first), |&error| error.source())
    }

    fn cause(&self) -> String {
        self.chain()
            .last()
            .map(ToString::to_string)
            .unwrap_or_default()
    }

    fn kind(&self) -> ErrorKind {
        let timed_out = self.chain().any(|error| {
            error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::TimedOut)
                || error.downcast_ref().is_some_and(reqwest::Error::is_timeout)
        });
        if timed_out {
            ErrorKind::Timeout
        } else {
            ErrorKind::Unavailable
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self {
            reached: !error.is_connect() && !error.is_builder(),
            error: error.without_url().into(),
        }
    }
}
