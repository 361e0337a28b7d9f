//! A listener's settings, and the state that all its conversations share.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use toolrail_json::{RawJson, RawObject};
use toolrail_outbox::Replays;

use super::{SessionStore, Tls};
use crate::wire::{Limit, RpcError, meta};

/// The settings of a listener.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The server's name, as clients see it.
    pub name: String,
    /// The server's version, as clients see it.
    pub version: String,
    /// The largest message that a client may send.
    pub max_message_bytes: usize,
    /// How many sessions may be open.
    pub max_sessions: usize,
    /// How many connections a [`Listener`](super::Listener) keeps open.
    pub max_connections: usize,
    /// How long a client may take to begin its first request, or to send each part of a body.
    pub request_timeout: Duration,
    /// How long a session lives with no word from its client.
    pub session_idle_timeout: Duration,
    /// How long a legacy client may take to answer a question.
    pub input_timeout: Duration,
    /// How long calls in flight may take to finish when the listener stops.
    pub shutdown_timeout: Duration,
    /// Opens no session on streamable HTTP. Legacy clients then get no questions and no changes.
    pub stateless: bool,
    /// Never streams the reply to a call, so that progress and log messages are left out.
    pub json_response: bool,
    /// The prefix that an application strips from paths before the service sees them, as in
    /// `/tools`. An SSE client is told where to post, so it needs the whole path.
    pub base_path: String,
    /// Where replicas share their sessions.
    pub session_store: Option<Arc<dyn SessionStore>>,
    /// Makes a [`Listener`](super::Listener) speak TLS, with HTTP/2 for the clients that ask for it.
    pub tls: Option<Arc<Tls>>,
    /// The runtimes among which a [`Listener`](super::Listener) shares out its connections. They
    /// must run for as long as it does. With none, connections stay on the listener's own.
    pub workers: Vec<Handle>,
}

impl Options {
    /// The defaults, for a server of this name and version.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            max_message_bytes: 64 << 20,
            max_sessions: 10_000,
            max_connections: 50_000,
            request_timeout: Duration::from_secs(30),
            session_idle_timeout: Duration::from_secs(1_800),
            input_timeout: Duration::from_secs(600),
            shutdown_timeout: Duration::from_secs(10),
            stateless: false,
            json_response: false,
            base_path: String::new(),
            session_store: None,
            tls: None,
            workers: Vec::new(),
        }
    }

    pub(super) fn abandoned_call_timeout(&self) -> Duration {
        ABANDONED_CALL_TIMEOUT.min(self.session_idle_timeout)
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

/// How long the errors of calls that were cut short get to reach their clients.
const LAST_REPLY_TIMEOUT: Duration = Duration::from_secs(1);

/// How long a call of a session runs on after its connection broke. The specification asks that a
/// broken connection not count as a cancellation, but one that hangs must not hold its place for ever.
const ABANDONED_CALL_TIMEOUT: Duration = Duration::from_secs(60);

/// One running listener.
#[derive(Debug)]
pub(super) struct Server {
    pub(super) options: Options,
    /// Its name and version, as JSON.
    pub(super) info: RawJson,
    /// A result's whole `_meta`, where the handler gave none.
    pub(super) result_meta: RawJson,
    pub(super) replays: Arc<Replays>,
    /// No new work is taken, and streams that would never end are ended.
    pub(super) stopping: CancellationToken,
    /// Calls that still run are answered with an error.
    out_of_time: CancellationToken,
    /// Whatever still runs is dropped.
    pub(super) stopped: CancellationToken,
    /// What a stop waits for.
    pub(super) tasks: TaskTracker,
}

impl Server {
    pub(super) fn new(options: Options) -> Arc<Self> {
        let info = RawObject::new()
            .with("name", &*options.name)
            .with("version", &*options.version)
            .to_json();
        let result_meta = RawObject::new().with(meta::SERVER_INFO, info.clone());
        let stopped = CancellationToken::new();
        Arc::new(Self {
            replays: Replays::new(options.abandoned_call_timeout()),
            options,
            info,
            result_meta: result_meta.to_json(),
            stopping: stopped.child_token(),
            out_of_time: CancellationToken::new(),
            stopped,
            tasks: TaskTracker::new(),
        })
    }

    /// Runs a task that cannot outlive the listener.
    pub(super) fn spawn(
        &self,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> JoinHandle<Option<()>> {
        tokio::spawn(self.track(work))
    }

    /// Runs a task that would never end by itself.
    pub(super) fn spawn_until_stopping(&self, work: impl Future<Output = ()> + Send + 'static) {
        let stopping = self.stopping.child_token();
        self.tasks.spawn(stopping.run_until_cancelled_owned(work));
    }

    /// Makes [`drain`](Self::drain) wait for `work`. It gives `None` if it was cut short.
    pub(super) fn track<F: Future>(
        &self,
        work: F,
    ) -> impl Future<Output = Option<F::Output>> + use<F> {
        // A child, so that tasks do not contend for one lock on every poll.
        let stopped = self.stopped.child_token();
        self.tasks
            .track_future(stopped.run_until_cancelled_owned(work))
    }

    /// Gives running tasks until the shutdown timeout, then drops them.
    pub(super) async fn drain(&self) {
        self.stopping.cancel();
        self.tasks.close();
        let finished = tokio::time::timeout(self.options.shutdown_timeout, self.tasks.wait());
        if finished.await.is_err() {
            tracing::warn!("calls still running after limits.shutdown_timeout were cancelled");
            self.out_of_time.cancel();
            let _ = tokio::time::timeout(LAST_REPLY_TIMEOUT, self.tasks.wait()).await;
        }
        self.stopped.cancel();
        self.tasks.wait().await;
    }

    /// The answer of a call that the shutdown timeout has cut short.
    pub(super) async fn cut_short(&self) -> RpcError {
        self.out_of_time.cancelled().await;
        let message = "the server shut down before the call ended (limits.shutdown_timeout); \
            the outcome is unknown";
        RpcError::internal(message).with_data(RawObject::new().with("delivery", "unknown"))
    }
}

pub(super) fn too_long(limit: Limit) -> RpcError {
    let message = format!("the message {limit}");
    match limit {
        Limit::Length(_) => RpcError::new(RpcError::INVALID_REQUEST, message),
        Limit::Memory => {
            RpcError::internal(message).with_data(RawObject::new().with("delivery", "not_sent"))
        }
    }
}
