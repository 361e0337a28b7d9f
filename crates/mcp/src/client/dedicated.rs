//! Connections that carry one caller's calls, beside the slot that lists and subscriptions use.
//!
//! A caller gets one in two ways. A legacy server has asked for its roots, and may keep them. Or it
//! must be kept apart from others, and has neither a token nor a session to keep a slot under.
//! None is opened again when it is lost or idle: its caller goes back to the slot.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::task::TaskTracker;
use toolrail_registry::{CallContext, CallError, Caller, RawJson, Stage};
use toolrail_transport::client::Connection;

use super::errors;
use super::provider::{Provider, identity};
use super::slot::Slot;

#[derive(Default)]
pub(super) struct Dedicated {
    entries: Mutex<Vec<Entry>>,
    /// Counts those that are not in `entries` yet.
    connecting: TaskTracker,
}

struct Entry {
    caller: Caller,
    /// Any other reference to it is a call in flight.
    connection: Arc<Connection>,
    last_used: Instant,
}

/// The bounds on how often a connection is checked for being idle.
const MIN_CHECK_INTERVAL: Duration = Duration::from_millis(50);
const MAX_CHECK_INTERVAL: Duration = Duration::from_secs(1);

impl Provider {
    /// The connection for a call: the caller's own if it has or needs one, or else the slot's.
    pub(super) async fn connection_for(
        &self,
        slot: &Slot,
        cx: &CallContext,
    ) -> Result<Arc<Connection>, CallError> {
        let caller = cx.caller();
        // An unidentified caller is known from one round to the next only by its state.
        let is_own = |owner: &Caller, connection: &Connection| match cx.request_state() {
            Some(state) => connection.has_parked(state),
            None => owner.is_same(&caller) && !connection.is_lost(),
        };
        // The slot comes first: a connection is in the list below before it leaves the slot.
        let leaving = slot.closing().filter(|connection| {
            let owner = connection.reserved_for();
            owner.is_some_and(|owner| is_own(&owner, connection))
        });
        if let Some(own) = leaving.or_else(|| self.dedicated.find(is_own)) {
            return Ok(own);
        }
        let shared = slot.connection().await?;
        if caller.is_unidentified() && self.needs_own_connection(&shared, cx) {
            return self.connect_for_one_call(cx).boxed().await;
        }
        Ok(shared)
    }

    pub(super) fn may_dedicate(&self) -> bool {
        self.dedicated.count() < self.options.max_caller_connections
    }

    /// Keeps `connection` for `caller` until it is lost or idle.
    pub(super) fn dedicate(&self, caller: Caller, connection: Arc<Connection>) {
        let Some(provider) = self.this.upgrade() else {
            return;
        };
        // An unidentified caller never comes back.
        let idle_timeout = if caller.is_unidentified() {
            Duration::ZERO
        } else {
            self.options.caller_idle_timeout
        };
        let id = Arc::downgrade(&connection);
        self.dedicated.entries.lock().push(Entry {
            caller,
            connection,
            last_used: Instant::now(),
        });
        self.tasks.spawn(async move {
            let interval = idle_timeout.clamp(MIN_CHECK_INTERVAL, MAX_CHECK_INTERVAL);
            let connection = loop {
                let is_stopping = provider
                    .stopping
                    .run_until_cancelled(sleep(interval))
                    .await
                    .is_none();
                let mut entries = provider.dedicated.entries.lock();
                let mut done = entries.extract_if(.., |entry| {
                    Arc::as_ptr(&entry.connection) == id.as_ptr()
                        && (is_stopping || entry.is_done(idle_timeout))
                });
                if let Some(entry) = done.next() {
                    break entry.connection;
                }
            };
            connection.close().await;
        });
    }

    fn needs_own_connection(&self, shared: &Connection, cx: &CallContext) -> bool {
        if self.options.per_caller {
            return shared.has_state();
        }
        // Others' parked calls would keep this one from giving its roots for minutes, and another
        // HTTP session costs little.
        let offers_roots = || {
            let capabilities = cx.capabilities().and_then(RawJson::to_object);
            capabilities.is_some_and(|capabilities| capabilities.get("roots").is_some())
        };
        shared.is_streamable_http()
            && cx.request_state().is_none()
            && shared.has_parked_calls()
            && offers_roots()
            && self.may_dedicate()
    }

    async fn connect_for_one_call(&self, cx: &CallContext) -> Result<Arc<Connection>, CallError> {
        let max = self.options.max_caller_connections;
        let _counted = self.dedicated.connecting.token();
        if self.dedicated.count() > max {
            return Err(errors::limit(
                "too many callers",
                "max_caller_connections",
                max,
            ));
        }
        let (caller, run) = identity(cx);
        let connection = self.connector().await?.connect_in_run(&caller, &run).await;
        let connection =
            Arc::new(connection.map_err(|error| error.to_call_error(Stage::Handshake))?);
        self.dedicate(caller, connection.clone());
        Ok(connection)
    }
}

impl Dedicated {
    fn count(&self) -> usize {
        self.entries.lock().len() + self.connecting.len()
    }

    fn find(&self, is_own: impl Fn(&Caller, &Connection) -> bool) -> Option<Arc<Connection>> {
        let mut entries = self.entries.lock();
        let entry = entries
            .iter_mut()
            .find(|entry| is_own(&entry.caller, &entry.connection))?;
        entry.last_used = Instant::now();
        Some(entry.connection.clone())
    }
}

impl Entry {
    fn is_done(&mut self, idle_timeout: Duration) -> bool {
        let is_lost = self.connection.is_lost();
        if Arc::strong_count(&self.connection) > 1 || !is_lost && self.connection.has_parked_calls()
        {
            self.last_used = Instant::now();
            return false;
        }
        is_lost || self.last_used.elapsed() >= idle_timeout
    }
}
