//! Where a call's progress and log messages go.

use toolrail_json::{RawJson, RawObject};
use toolrail_outbox::Outbox;

use crate::wire::log::{LEVELS, severity};
use crate::wire::{Message, RpcError, meta};

/// Sends a call's progress to its client.
#[derive(Clone, Debug)]
pub struct ProgressSink {
    pub(super) outbox: Outbox,
    pub(super) token: RawJson,
}

/// Sends a call's log messages to its client.
#[derive(Clone, Debug)]
pub struct LogSink {
    pub(super) outbox: Outbox,
    pub(super) level: Level,
}

/// A log level; the more severe compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Level(usize);

impl ProgressSink {
    /// Sends the parameters of a progress notification, under the client's own token.
    ///
    /// It never blocks and keeps the order. A client that is far behind misses some.
    pub fn send(&self, params: RawObject) {
        self.outbox.offer(&Message::Notification {
            method: "notifications/progress".into(),
            params: params.with(meta::PROGRESS_TOKEN, self.token.clone()),
        });
    }
}

impl LogSink {
    /// The lowest level that the client wants.
    pub fn level(&self) -> &'static str {
        self.level.as_str()
    }

    /// Sends the parameters of a log message, unless it is below that level.
    ///
    /// It never blocks and keeps the order. A client that is far behind misses some.
    pub fn send(&self, params: RawObject) {
        let level = params.text("level").and_then(|name| Level::named(&name));
        if level.is_none_or(|level| level >= self.level) {
            let method = "notifications/message".into();
            self.outbox.offer(&Message::Notification { method, params });
        }
    }
}

impl Level {
    pub(super) const INFO: Self = Self(1);

    pub(super) fn named(name: &str) -> Option<Self> {
        severity(name).map(Self)
    }

    pub(super) fn from_json(value: Option<&RawJson>) -> Result<Self, RpcError> {
        let level = value.and_then(|value| Self::named(&value.to_text()?));
        level.ok_or_else(|| {
            RpcError::invalid_params(format!("a log level is one of {}", LEVELS.join(", ")))
        })
    }

    pub(super) fn as_str(self) -> &'static str {
        LEVELS[self.0]
    }
}
