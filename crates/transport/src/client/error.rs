//! Why a connection or a request failed, and whether the request may have run.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use toolrail_error::{CallError, Delivery, ErrorKind, Stage, TokenRefusal};

use super::session_loss;
use crate::wire::{Limit, RpcError};

/// A failure to get a result. Its text holds no credential.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    stage: Stage,
    delivery: Delivery,
    message: String,
    remedy: Option<String>,
    rpc: Option<RpcError>,
    status: Option<StatusCode>,
    retry_after: Option<Duration>,
    /// A 401 or 403 came with `WWW-Authenticate`.
    has_challenge: bool,
    token_refusal: Option<TokenRefusal>,
    /// The answer spoke of the session, which may or may not be lost.
    hints_at_session: bool,
    session_lost: bool,
    reserved: bool,
    source: Option<Arc<dyn StdError + Send + Sync>>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The step that failed.
    pub fn stage(&self) -> Stage {
        self.0.stage
    }

    /// Whether the request may have run.
    pub fn delivery(&self) -> Delivery {
        self.0.delivery
    }

    /// The cause alone. `Display` adds the remedy.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What the user can do about it.
    pub fn remedy(&self) -> Option<&str> {
        self.0.remedy.as_deref()
    }

    /// The server's own error, whole.
    pub fn rpc(&self) -> Option<&RpcError> {
        self.0.rpc.as_ref()
    }

    /// How long the server asked us to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// Whether the server no longer knows our session. A new connection may work.
    pub fn is_session_lost(&self) -> bool {
        self.0.session_lost
    }

    /// Whether the connection was [reserved](super::Connection::reserved_for) for another caller.
    pub fn is_reserved(&self) -> bool {
        self.0.reserved
    }

    /// This failure in the contract's terms. `stage` names what the request was for, and applies
    /// if the connection was already open.
    pub fn to_call_error(&self, stage: Stage) -> CallError {
        let stage = if self.stage() == Stage::Call {
            stage
        } else {
            self.stage()
        };
        let error = match (self.kind(), self.rpc()) {
            (ErrorKind::Rpc, Some(rpc)) if stage == Stage::Call => {
                return CallError::rpc(rpc.code(), rpc.message(), rpc.data().cloned())
                    .with_stage(stage);
            }
            // The server's error is passed on whole only to the caller whose request it answers.
            (ErrorKind::Rpc, _) => CallError::new(ErrorKind::Protocol, self.message()),
            (kind, _) => CallError::new(kind, self.message()),
        };
        let error = error
            .with_stage(stage)
            .with_delivery(self.delivery())
            .with_retry_after(self.retry_after())
            .with_token_refusal(self.0.token_refusal.clone());
        let error = self
            .remedy()
            .into_iter()
            .fold(error, CallError::with_remedy);
        error.with_source(self.clone())
    }

    /// Until [`with_delivery`](Self::with_delivery) says otherwise, the request may have run.
    #[cold]
    pub(super) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            stage: Stage::Call,
            delivery: Delivery::Unknown,
            message: message.into(),
            remedy: None,
            rpc: None,
            status: None,
            retry_after: None,
            has_challenge: false,
            token_refusal: None,
            hints_at_session: false,
            session_lost: false,
            reserved: false,
            source: None,
        }))
    }

    pub(super) fn closed() -> Self {
        Self::new(ErrorKind::Unavailable, "the connection was closed")
    }

    pub(super) fn session_lost(message: String) -> Self {
        let mut error = Self::new(ErrorKind::Unavailable, message);
        error.0.session_lost = true;
        error
    }

    pub(super) fn reserved() -> Self {
        let message = "the connection holds another caller's roots";
        let mut error = Self::new(ErrorKind::Unavailable, message);
        error.0.reserved = true;
        error.with_delivery(Delivery::NotSent)
    }

    pub(super) fn too_long(what: &str, limit: Limit) -> Self {
        Self::new(ErrorKind::Limit, format!("{what} {limit}"))
    }

    /// A failure before anything was sent.
    pub(super) fn before(self, stage: Stage) -> Self {
        self.with_stage(stage).with_delivery(Delivery::NotSent)
    }

    pub(super) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(super) fn with_stage(mut self, stage: Stage) -> Self {
        self.0.stage = stage;
        self
    }

    pub(super) fn with_delivery(mut self, delivery: Delivery) -> Self {
        self.0.delivery = delivery;
        self
    }

    pub(super) fn with_remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.remedy = Some(remedy.into());
        self
    }

    pub(super) fn with_source(
        mut self,
        source: impl Into<Box<dyn StdError + Send + Sync>>,
    ) -> Self {
        self.0.source = Some(source.into().into());
        self
    }

    pub(super) fn with_status(mut self, status: StatusCode) -> Self {
        self.0.status = Some(status);
        self
    }

    pub(super) fn with_retry_after(mut self, delay: Option<Duration>) -> Self {
        self.0.retry_after = delay;
        self
    }

    pub(super) fn with_challenge(mut self, has_challenge: bool) -> Self {
        self.0.has_challenge = has_challenge;
        self
    }

    pub(super) fn with_token_refusal(mut self, refusal: Option<TokenRefusal>) -> Self {
        self.0.token_refusal = refusal;
        self
    }

    pub(super) fn has_challenge(&self) -> bool {
        self.0.has_challenge
    }

    pub(super) fn status(&self) -> Option<u16> {
        self.0.status.map(|status| status.as_u16())
    }

    pub(super) fn code(&self) -> Option<i64> {
        self.rpc().map(RpcError::code)
    }

    /// Notes what the text of the answer that this stands for says about the session.
    pub(super) fn with_answer(mut self, text: &[u8]) -> Self {
        self.0.hints_at_session |= session_loss::is_hinted(text);
        self
    }

    pub(super) fn hints_at_session(&self) -> bool {
        self.0.hints_at_session
    }

    /// Errors about our own headers or revision are not the caller's to see as the server's answer.
    pub(super) fn from_rpc(rpc: RpcError) -> Self {
        let kind = match rpc.code() {
            RpcError::HEADER_MISMATCH | RpcError::UNSUPPORTED_VERSION => ErrorKind::Protocol,
            _ => ErrorKind::Rpc,
        };
        let mut error = Self::new(kind, format!("the server answered: {rpc}"));
        error.0.hints_at_session = session_loss::is_hinted_by(&rpc);
        error.0.rpc = Some(rpc);
        error.with_delivery(Delivery::Rejected)
    }
}

/// A failure of the HTTP client.
impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        let mut own = Self::new(error.kind(), error.message())
            .with_stage(error.stage().unwrap_or(Stage::Call))
            .with_delivery(error.delivery());
        own.0.remedy = error.remedy().map(str::to_owned);
        own.with_source(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.remedy()
            .map_or(Ok(()), |remedy| write!(f, "; {remedy}"))
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}
