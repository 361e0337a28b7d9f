//! The crate's one error type. Its text never holds a secret.

use std::fmt;
use std::sync::Arc;

/// Why credentials could not be set up, obtained or stored.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    /// The issuer rejected the client's id or secret. The grant itself may still be good.
    pub(crate) is_invalid_client: bool,
}

/// What an [`Error`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is missing or wrong.
    Setting,
    /// The caller's token, or a value of the run, cannot be sent as a header.
    Context,
    /// The authorization server could not be reached, or answered nonsense.
    Unavailable,
    /// The authorization server, or the user, said no.
    Refused,
    /// The token file could not be read or written.
    Store,
}

impl Error {
    /// An error for a strategy of your own. `message` is shown to users, so keep secrets out of it.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            source: None,
            is_invalid_client: false,
        }
    }

    /// Sets what [`source`](std::error::Error::source) returns. It must hold no secret either.
    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.source = Some(Arc::new(source));
        self
    }

    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Names the step that failed.
    pub(crate) fn during(mut self, step: &str) -> Self {
        self.message = format!("{step}: {}", self.message);
        self
    }

    pub(crate) fn setting(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Setting, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}
