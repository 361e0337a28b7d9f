//! A connection slot, which is shared or belongs to one caller, and the leases that keep it open.

use std::ops::Deref;
use std::sync::{Arc, Weak};
use std::time::Duration;

use foldhash::HashMap;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use toolrail_registry::{
    CallContext, CallError, Caller, CallerKey, ChangeFeed, ErrorKind, RunContext, Stage,
};
use toolrail_transport::client::Connection;

use super::cache::Lists;
use super::provider::{Provider, identity};
use super::{errors, supervisor};

/// `None` is the key of the one slot that all callers share.
type Key = Option<CallerKey>;

#[derive(Default)]
pub(super) struct Slots {
    open: Mutex<HashMap<Key, Arc<Slot>>>,
    /// A feed lasts as long as its slot or any reader, so a reader outlives idle expiry.
    feeds: Mutex<HashMap<Key, Weak<ChangeFeed>>>,
}

pub(super) struct Slot {
    pub(super) phase: watch::Sender<Phase>,
    pub(super) lists: Arc<Lists>,
    pub(super) feed: Arc<ChangeFeed>,
    /// Changes that a server can cause without end. They reach `feed` at a measured pace.
    pub(super) unpaced_changes: ChangeFeed,
    /// Tells the supervisor that someone is waiting.
    pub(super) wanted: Notify,
    pub(super) restart: Notify,
    pub(super) stopping: CancellationToken,
    key: Key,
    usage: Mutex<Usage>,
}

#[derive(Clone)]
pub(super) enum Phase {
    /// Requests wait.
    Connecting,
    Ready(Arc<Connection>),
    /// Requests fail, after one more attempt if attempts are cheap.
    Down {
        error: CallError,
        cheap: bool,
    },
    Stopped,
}

struct Usage {
    leases: usize,
    released: Instant,
    /// The newest, since a caller's token is renewed from time to time.
    identity: (Caller, RunContext),
}

/// Keeps a slot from expiring.
pub(super) struct Lease(Arc<Slot>);

/// The longest that a request waits to see whether a provider that was down is back.
const RETRY_TIMEOUT: Duration = Duration::from_secs(5);
/// How often an open slot looks whether its caller has left.
const EXPIRY_INTERVAL: Duration = Duration::from_secs(2);
/// A request gives up on a server that is gone again each time before it gets its turn.
const MAX_PHASES: usize = 8;

impl Provider {
    /// The caller's slot, which starts to connect if it is new.
    pub(super) fn lease(&self, cx: &CallContext) -> Result<Lease, CallError> {
        let key = self.key(cx);
        let mut open = self.slots.open.lock();
        let slot = match open.get(&key) {
            Some(slot) => slot.clone(),
            None => {
                let provider = self
                    .this
                    .upgrade()
                    .filter(|_| !self.stopping.is_cancelled());
                let provider = provider.ok_or_else(errors::stopped)?;
                self.make_room(&mut open)?;
                let slot = Arc::new(self.new_slot(key, cx));
                open.insert(key, slot.clone());
                self.tasks.spawn(supervisor::run(provider, slot.clone()));
                slot
            }
        };
        let mut usage = slot.usage.lock();
        usage.leases += 1;
        if self.options.per_caller && cx.extension::<crate::Background>().is_none() {
            usage.identity = identity(cx);
        }
        drop(usage);
        Ok(Lease(slot))
    }

    pub(super) fn open_slots(&self) -> Vec<Arc<Slot>> {
        self.slots.open.lock().values().cloned().collect()
    }

    /// Whether the provider is lazy, not running for this caller, and has tools to show anyway.
    pub(super) fn is_lazily_stopped(&self, cx: &CallContext) -> bool {
        self.options.lazy
            && self.common.tools.last().is_some()
            && !self.slots.open.lock().contains_key(&self.key(cx))
    }

    pub(super) fn feed(&self, cx: &CallContext) -> Arc<ChangeFeed> {
        let key = self.key(cx);
        let mut feeds = self.slots.feeds.lock();
        if let Some(feed) = feeds.get(&key).and_then(Weak::upgrade) {
            return feed;
        }
        if feeds.len() == feeds.capacity() {
            feeds.retain(|_, feed| feed.strong_count() > 0);
        }
        let feed = Arc::new(ChangeFeed::new());
        feeds.insert(key, Arc::downgrade(&feed));
        feed
    }

    /// Takes a slot out of use once it has been idle for `limit`, or its caller has left. Returns
    /// whether it was the last.
    pub(super) async fn expire(&self, slot: &Slot, limit: Duration) -> bool {
        loop {
            let idle = {
                let mut open = self.slots.open.lock();
                let idle = slot.idle_time();
                let has_left = !idle.is_zero() && slot.usage.lock().identity.0.has_left();
                if (idle >= limit || has_left) && !slot.stopping.is_cancelled() {
                    open.remove(&slot.key);
                    return open.is_empty();
                }
                idle
            };
            tokio::time::sleep(limit.saturating_sub(idle).min(EXPIRY_INTERVAL)).await;
        }
    }

    fn key(&self, cx: &CallContext) -> Key {
        self.options.per_caller.then(|| identity(cx).0.key())
    }

    /// A working connection is never taken from its caller. One that failed holds nothing.
    fn make_room(&self, open: &mut HashMap<Key, Arc<Slot>>) -> Result<(), CallError> {
        let max = self.options.max_caller_connections;
        if open.len() < max {
            return Ok(());
        }
        let mut failed = open.extract_if(|_, slot| {
            matches!(*slot.phase.borrow(), Phase::Down { .. }) && slot.usage.lock().leases == 0
        });
        let evicted = failed.next().map(|(_, slot)| slot.stopping.cancel());
        evicted.ok_or_else(|| errors::limit("too many callers", "max_caller_connections", max))
    }

    fn new_slot(&self, key: Key, cx: &CallContext) -> Slot {
        let (lists, identity) = match key {
            Some(_) => (Arc::default(), identity(cx)),
            None => (self.common.clone(), Default::default()),
        };
        let usage = Usage {
            leases: 0,
            released: Instant::now(),
            identity,
        };
        Slot {
            phase: watch::Sender::new(Phase::Connecting),
            lists,
            feed: self.feed(cx),
            unpaced_changes: ChangeFeed::new(),
            wanted: Notify::new(),
            restart: Notify::new(),
            stopping: self.stopping.child_token(),
            key,
            usage: Mutex::new(usage),
        }
    }
}

impl Slot {
    /// Who connects and lists: the slot's caller, or no one for a shared slot.
    pub(super) fn identity(&self) -> (Caller, RunContext) {
        self.usage.lock().identity.clone()
    }

    /// `caller` with its newest token, which its own slot knows.
    pub(super) fn identity_of(&self, caller: &Caller) -> Caller {
        let (newest, _) = self.identity();
        if newest.is_same(caller) {
            newest
        } else {
            caller.clone()
        }
    }

    pub(super) fn ready(&self) -> Option<Arc<Connection>> {
        match &*self.phase.borrow() {
            Phase::Ready(connection) if !connection.is_closed() => Some(connection.clone()),
            _ => None,
        }
    }

    /// A connection that is closed, and has yet to be replaced.
    pub(super) fn closing(&self) -> Option<Arc<Connection>> {
        match &*self.phase.borrow() {
            Phase::Ready(connection) if connection.is_closed() => Some(connection.clone()),
            _ => None,
        }
    }

    pub(super) async fn connection(&self) -> Result<Arc<Connection>, CallError> {
        match self.ready() {
            Some(connection) => Ok(connection),
            None => self.await_connection().boxed().await,
        }
    }

    async fn await_connection(&self) -> Result<Arc<Connection>, CallError> {
        let mut phases = self.phase.subscribe();
        for waited in 0..MAX_PHASES {
            let phase = phases.borrow_and_update().clone();
            match phase {
                Phase::Ready(connection) if !connection.is_closed() => return Ok(connection),
                Phase::Stopped => return Err(errors::stopped()),
                Phase::Down { error, cheap } if waited > 0 || !cheap => return Err(error),
                Phase::Down { error, .. } => {
                    self.wanted.notify_one();
                    let _ = timeout(RETRY_TIMEOUT, phases.changed())
                        .await
                        .map_err(|_| error)?;
                }
                Phase::Ready(_) | Phase::Connecting => {
                    drop(phase);
                    self.wanted.notify_one();
                    // The sender is ours, so this cannot fail.
                    let _ = phases.changed().await;
                }
            }
        }
        let error = CallError::new(ErrorKind::Unavailable, "its connections keep closing");
        Err(error.with_stage(Stage::Connect))
    }

    fn idle_time(&self) -> Duration {
        let parked = self.ready().is_some_and(|open| open.has_parked_calls());
        let usage = self.usage.lock();
        if parked || usage.leases > 0 {
            return Duration::ZERO;
        }
        usage.released.elapsed()
    }
}

impl Clone for Lease {
    fn clone(&self) -> Self {
        self.usage.lock().leases += 1;
        Self(self.0.clone())
    }
}

impl Deref for Lease {
    type Target = Slot;

    fn deref(&self) -> &Slot {
        &self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut usage = self.usage.lock();
        usage.leases -= 1;
        if usage.leases == 0 {
            usage.released = Instant::now();
        }
    }
}
