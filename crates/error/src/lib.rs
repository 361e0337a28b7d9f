#![doc = include_str!("../README.md")]

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use toolrail_json::RawJson;

/// A failure to get an answer. A tool that ran and failed is not one: its result says so.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallError(Box<Details>);

/// What went wrong, for programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No such tool, prompt or resource.
    NotFound,
    /// The request cannot be made as it stands.
    InvalidRequest,
    /// The name has no single owner.
    Conflict,
    /// The provider could not be started or reached, or went away.
    Unavailable,
    /// The provider refused our credentials, or we could not get any.
    Unauthorized,
    /// The provider took too long.
    Timeout,
    /// The caller gave up.
    Cancelled,
    /// A configured limit was passed.
    Limit,
    /// The provider's answer made no sense.
    Protocol,
    /// The provider answered with a JSON-RPC error: see [`CallError::rpc_code`].
    Rpc,
    /// The provider asked a question that nobody could answer.
    InputRequired,
    /// A guard refused the call.
    Denied,
    /// A rule allows no more such calls for now.
    RateLimited,
}

/// The step that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Stage {
    /// Starting a process or server.
    Spawn,
    /// Opening a connection.
    Connect,
    /// Getting a credential.
    Token,
    /// Agreeing on a protocol revision.
    Handshake,
    /// Listing what the provider offers.
    List,
    /// The call itself.
    Call,
}

/// Whether the provider may have run the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Delivery {
    /// It never left.
    NotSent,
    /// The provider refused it.
    Rejected,
    /// It may have run, so it must not be sent again.
    Unknown,
}

/// Why a provider turned down the token that the caller itself brought (RFC 6750, section 3.1).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TokenRefusal {
    /// The token has expired, has been revoked, or is for another audience.
    Invalid,
    /// The token lacks a scope. The provider may say which scopes it needs.
    InsufficientScope(Option<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    provider: Option<String>,
    stage: Option<Stage>,
    delivery: Delivery,
    code: Option<i64>,
    data: Option<RawJson>,
    remedy: Option<String>,
    rule: Option<String>,
    #[serde(skip)]
    retry_at: Option<Instant>,
    token_refusal: Option<TokenRefusal>,
    #[serde(skip)]
    source: Source,
}

/// Errors compare by what they say, so every source equals every other.
#[derive(Clone, Debug, Default)]
struct Source(Option<Arc<dyn Error + Send + Sync>>);

impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Source {}

impl CallError {
    /// An error about a call that was not sent. The `with_` methods say more.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            provider: None,
            stage: None,
            delivery: Delivery::NotSent,
            code: None,
            data: None,
            remedy: None,
            rule: None,
            retry_at: None,
            token_refusal: None,
            source: Source::default(),
        }))
    }

    /// A provider's JSON-RPC error, kept whole so that a gateway can pass it on.
    pub fn rpc(code: i64, message: impl Into<String>, data: Option<RawJson>) -> Self {
        let mut error = Self::new(ErrorKind::Rpc, message).with_delivery(Delivery::Rejected);
        error.0.code = Some(code);
        error.0.data = data;
        error
    }

    /// Names the provider.
    #[must_use]
    pub fn with_provider(mut self, id: impl Into<String>) -> Self {
        self.0.provider = Some(id.into());
        self
    }

    /// Names the step that failed.
    #[must_use]
    pub fn with_stage(mut self, stage: Stage) -> Self {
        self.0.stage = Some(stage);
        self
    }

    /// Says whether the call may have run.
    #[must_use]
    pub fn with_delivery(mut self, delivery: Delivery) -> Self {
        self.0.delivery = delivery;
        self
    }

    /// Says what the user can do about it.
    #[must_use]
    pub fn with_remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.remedy = Some(remedy.into());
        self
    }

    /// Names the rule of a policy that refused the call. A model gets such an error as a tool's own.
    #[must_use]
    pub fn with_rule(mut self, place: impl Into<String>) -> Self {
        self.0.rule = Some(place.into());
        self
    }

    /// Says how long the provider has asked to be left alone, from now.
    #[must_use]
    pub fn with_retry_after(mut self, delay: Option<Duration>) -> Self {
        self.0.retry_at = delay.and_then(|delay| Instant::now().checked_add(delay));
        self
    }

    /// Says that the provider turned down the caller's own token, which the caller may replace.
    #[must_use]
    pub fn with_token_refusal(mut self, refusal: Option<TokenRefusal>) -> Self {
        self.0.token_refusal = refusal;
        self
    }

    /// Changes each of its texts and its data, and drops its source, which would show the old ones.
    #[must_use]
    pub fn rewritten(
        mut self,
        text: impl Fn(&str) -> String,
        data: impl Fn(&RawJson) -> RawJson,
    ) -> Self {
        self.0.message = text(&self.0.message);
        self.0.remedy = self.0.remedy.as_deref().map(text);
        self.0.data = self.0.data.as_ref().map(data);
        self.0.source = Source::default();
        self
    }

    /// Keeps the error behind this one, for programs to inspect. It is not displayed.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        self.0.source = Source(Some(source.into().into()));
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause alone. `Display` adds the provider, stage, delivery and remedy.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The id of the provider that failed.
    pub fn provider(&self) -> Option<&str> {
        self.0.provider.as_deref()
    }

    /// The step that failed.
    pub fn stage(&self) -> Option<Stage> {
        self.0.stage
    }

    /// Whether the call may have run.
    pub fn delivery(&self) -> Delivery {
        self.0.delivery
    }

    /// What the user can do about it.
    pub fn remedy(&self) -> Option<&str> {
        self.0.remedy.as_deref()
    }

    /// The place of the rule that refused the call.
    pub fn rule(&self) -> Option<&str> {
        self.0.rule.as_deref()
    }

    /// What is left of the wait that the provider asked for, rounded up to whole seconds.
    pub fn retry_after(&self) -> Option<Duration> {
        let left = self.0.retry_at?.saturating_duration_since(Instant::now());
        Some(Duration::from_secs(left.as_secs_f64().ceil() as u64))
    }

    /// Why the provider turned down the caller's own token, if it did.
    pub fn token_refusal(&self) -> Option<&TokenRefusal> {
        self.0.token_refusal.as_ref()
    }

    /// The code of the provider's JSON-RPC error.
    pub fn rpc_code(&self) -> Option<i64> {
        self.0.code
    }

    /// The data of the provider's JSON-RPC error.
    pub fn rpc_data(&self) -> Option<&RawJson> {
        self.0.data.as_ref()
    }

    /// Names the provider, unless a nested one is named already.
    #[must_use]
    pub fn or_provider(self, id: &str) -> Self {
        match self.0.provider {
            Some(_) => self,
            None => self.with_provider(id),
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(provider) = self.provider() {
            write!(f, "provider {provider:?}: ")?;
        }
        if let Some(stage) = self.stage() {
            write!(f, "{stage}: ")?;
        }
        f.write_str(self.message())?;
        if let Some(code) = self.rpc_code() {
            write!(f, " (JSON-RPC error {code})")?;
        }
        if self.delivery() == Delivery::Unknown && matches!(self.stage(), None | Some(Stage::Call))
        {
            f.write_str("; the outcome is unknown, so the call was not sent again")?;
        }
        if let Some(delay) = self.retry_after() {
            write!(f, "; try again in {} s", delay.as_secs())?;
        }
        match self.remedy() {
            Some(remedy) => write!(f, "; {remedy}"),
            None => Ok(()),
        }
    }
}

impl Error for CallError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.0.source.0.as_deref()?)
    }
}

impl From<std::convert::Infallible> for CallError {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Spawn => "spawn",
            Self::Connect => "connect",
            Self::Token => "token",
            Self::Handshake => "handshake",
            Self::List => "list",
            Self::Call => "call",
        })
    }
}
