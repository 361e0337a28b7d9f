//! What a listener asks of the code behind it.

use std::borrow::Cow;

use async_trait::async_trait;
use futures_util::stream::{self, BoxStream};
use http::HeaderMap;
use tokio_util::sync::CancellationToken;
use toolrail_auth::Caller;
use toolrail_json::{RawJson, RawObject};

use super::{LogSink, ProgressSink};
use crate::Withdrawal;
use crate::wire::{Id, ParamHeaders, Revision, RpcError};

/// Answers requests in the shape of 2026-07-28, whatever the client speaks.
#[async_trait]
pub trait Handler: Send + Sync {
    /// Answers one request. The future is dropped when the client cancels.
    ///
    /// For `server/discover` it gives `capabilities` and `instructions`, which also answer an old
    /// client's `initialize`. The listener adds `resultType`, the server's name and versions, and
    /// cache hints that forbid caching where the handler gives none.
    async fn handle(&self, request: Request) -> Result<RawObject, RpcError>;

    /// The `list_changed` notifications for this caller, from now on.
    fn list_changes(&self, _caller: &Caller) -> Notifications {
        Box::pin(stream::pending())
    }

    /// The updates of one resource, from now on. The stream is dropped to unsubscribe.
    async fn subscribe(&self, _uri: &str, _caller: &Caller) -> Result<Notifications, RpcError> {
        Err(RpcError::method_not_found("resources/subscribe"))
    }
}

/// A request, with this hop's protocol fields taken out of its parameters.
#[derive(Clone)]
pub struct Request {
    /// The JSON-RPC method.
    pub method: Cow<'static, str>,
    /// The parameters, without `_meta`.
    pub params: RawObject,
    /// The members of `_meta` that are not about this hop.
    pub meta: RawObject,
    /// The client's capabilities: a JSON object.
    pub capabilities: RawJson,
    /// Who is calling.
    pub caller: Caller,
    /// The number of its session or stdio connection, which is unique in this process.
    pub session: Option<u64>,
    /// Where progress goes, if the client asked for it.
    pub progress: Option<ProgressSink>,
    /// Where log messages go, if the client asked for them.
    pub log: Option<LogSink>,
    /// Set when the listener itself will ask the client and come back with the answers. It is
    /// cancelled once no further round will come.
    pub rounds: Option<CancellationToken>,
    /// Set with `rounds`. It takes a question back from the client.
    pub withdrawal: Option<Withdrawal>,
    pub(super) mirrored: Option<MirroredHeaders>,
    pub(super) id: Id,
    pub(super) revision: Revision,
}

/// A notification that belongs to no call.
#[derive(Clone, Debug)]
pub struct Notification {
    pub(super) method: &'static str,
    pub(super) params: RawObject,
}

/// Notifications as they happen. It is polled only as fast as the client reads.
pub type Notifications = BoxStream<'static, Notification>;

/// A request's HTTP headers, which hold credentials and so never print.
#[derive(Clone)]
pub(super) struct MirroredHeaders(pub(super) HeaderMap);

impl Request {
    /// The id that the client gave it.
    pub fn id(&self) -> &Id {
        &self.id
    }

    /// The revision that the client speaks.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// Whether the client had to mirror a tool's annotated arguments in `Mcp-Param-*` headers.
    pub fn mirrors_arguments(&self) -> bool {
        self.mirrored.is_some()
    }

    /// Checks those headers against the call's arguments.
    ///
    /// # Errors
    /// The specification's header mismatch, ready to be returned.
    pub fn check_mirrored(&self, expected: &ParamHeaders) -> Result<(), RpcError> {
        match &self.mirrored {
            Some(MirroredHeaders(headers)) => expected.check(headers, self.params.get("arguments")),
            None => Ok(()),
        }
    }
}

impl Notification {
    /// A notification with this JSON-RPC method.
    pub fn new(method: &'static str, params: RawObject) -> Self {
        Self { method, params }
    }
}

/// Shows no parameter and no header, since those can hold secrets.
impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Request")
            .field("method", &self.method)
            .finish_non_exhaustive()
    }
}
