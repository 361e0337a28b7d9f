//! The open sessions of one HTTP listener: who owns each, how many there may be, when each ends.

use std::collections::HashSet;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::join_all;
use http::StatusCode;
use parking_lot::{Mutex, RwLock};
use toolrail_auth::{Caller, CallerKey, ClientId, Slot, Slots};
use toolrail_outbox::Outbox;

use super::credential::{Credential, RECHECK_INTERVAL};
use super::dispatch::AdmittedRequest;
use super::response::Refusal;
use super::store::{Record, SessionStore};
use crate::server::exchange::Exchange;
use crate::server::legacy;
use crate::server::options::Server;
use crate::server::session::Session;
use crate::wire::Framing;

pub(super) struct Sessions {
    server: Arc<Server>,
    open: RwLock<HashMap<String, Arc<HttpSession>>>,
    slots: Arc<Slots>,
    /// Names this replica in the records that it writes.
    replica: String,
    start_expiry: Once,
    /// Where [`make_room`](Self::make_room) goes on.
    checked: AtomicUsize,
}

/// A session with what a request must match to use it.
pub(super) struct HttpSession {
    pub(super) id: String,
    pub(super) session: Arc<Session>,
    transport: Transport,
    mount: String,
    owner: CallerKey,
    /// Who an anonymous owner is to the handler.
    alias: Caller,
    client: ClientId,
    /// The one that its newest request came with.
    credential: Mutex<Credential>,
    /// Whether the store has had its record.
    is_stored: AtomicBool,
    /// The last record that this copy is known to match.
    record: Mutex<Bytes>,
    _slot: Slot,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transport {
    Streamable,
    Sse,
}

/// Most clients renew a token only once it has been refused. Until then their session is kept, and
/// gives them nothing.
const RENEWAL_GRACE: Duration = Duration::from_secs(60);

/// How many sessions one request has looked up in the store, when places run short.
const CHECKED_AT_ONCE: usize = 64;

impl AdmittedRequest<'_> {
    pub(super) fn exchange(
        &self,
        http_session: Option<&HttpSession>,
        outbox: Option<Outbox>,
    ) -> Exchange {
        let caller = &self.admission.caller;
        let alias = http_session
            .filter(|_| caller.is_anonymous())
            .map(|http_session| &http_session.alias);
        // With no session, nothing says that two requests come from one client.
        let client = http_session.map_or_else(ClientId::unique, |http_session| http_session.client);
        Exchange {
            server: self.dispatcher.server.clone(),
            handler: self.admission.handler.clone(),
            caller: alias
                .unwrap_or(caller)
                .clone()
                .through(client)
                .at(caller.address()),
            session: http_session.map(|http_session| http_session.session.clone()),
            outbox,
            revision: None,
        }
    }
}

impl Sessions {
    pub(super) fn new(server: Arc<Server>) -> Arc<Self> {
        Arc::new(Self {
            slots: Slots::new(server.options.max_sessions),
            replica: uuid::Uuid::new_v4().simple().to_string(),
            server,
            open: RwLock::default(),
            start_expiry: Once::new(),
            checked: 0.into(),
        })
    }

    pub(super) fn count(&self) -> usize {
        self.open.read().len()
    }

    pub(super) fn create(
        self: &Arc<Self>,
        admitted: &AdmittedRequest<'_>,
        transport: Transport,
    ) -> Result<Arc<HttpSession>, Refusal> {
        self.insert(
            uuid::Uuid::new_v4().simple().to_string(),
            admitted,
            transport,
        )
    }

    /// The caller's session. Another caller's gets the same 404 as one that does not exist.
    pub(super) async fn find(
        self: &Arc<Self>,
        id: &str,
        admitted: &AdmittedRequest<'_>,
        transport: Transport,
    ) -> Result<Arc<HttpSession>, Refusal> {
        if let (Some(store), Transport::Streamable) = (self.store(), transport) {
            self.restore(store, id, admitted).boxed().await?;
        }
        let http_session = self.open.read().get(id).cloned().ok_or_else(unknown)?;
        let expected = (transport, admitted.admission.caller.key());
        // Byte by byte: on AVX-512, glibc takes hundreds of cycles to compare two empty strings.
        let is_same_mount = http_session.mount.bytes().eq(admitted.mount.bytes());
        if !is_same_mount || (http_session.transport, http_session.owner) != expected {
            return Err(unknown());
        }
        http_session.session.touch();
        http_session.credential.lock().renew(admitted.credential);
        Ok(http_session)
    }

    /// Writes a session to the store, if there is one.
    pub(super) async fn save(
        &self,
        http_session: &HttpSession,
        admitted: &AdmittedRequest<'_>,
    ) -> Result<(), Refusal> {
        let Some(store) = self.store() else {
            return Ok(());
        };
        let caller = &admitted.admission.caller;
        let session = &http_session.session;
        let record = Record::new(
            &self.replica,
            caller,
            admitted.mount,
            &session.settings(),
            session.subscriptions(),
        );
        let record = record.to_bytes();
        *http_session.record.lock() = record.clone();
        let saved = store.save(&http_session.id, record, self.idle_timeout());
        saved.await.map_err(store_failed)?;
        http_session.is_stored.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// When places run short, ends some of the sessions that another replica has ended.
    pub(super) async fn make_room(&self) {
        let Some(store) = self.store().filter(|_| self.slots.is_crowded()) else {
            return;
        };
        let mut all = self.all();
        all.retain(|http_session| http_session.is_stored.load(Ordering::Relaxed));
        let start = self.checked.fetch_add(CHECKED_AT_ONCE, Ordering::Relaxed) % all.len().max(1);
        all.rotate_left(start);
        let check = async |http_session: Arc<HttpSession>| {
            if let Ok(false) = store.contains(&http_session.id).await {
                self.end(&http_session.id);
            }
        };
        join_all(all.into_iter().take(CHECKED_AT_ONCE).map(&check)).await;
    }

    /// Ends a session at every replica.
    pub(super) async fn delete(&self, id: &str) -> Result<(), Refusal> {
        if let Some(store) = self.store() {
            store.remove(id).await.map_err(store_failed)?;
        }
        self.end(id);
        Ok(())
    }

    /// Ends a session here.
    pub(super) fn end(&self, id: &str) {
        let http_session = self.open.write().remove(id);
        if let Some(http_session) = http_session {
            http_session.session.end();
            // With a store it may live on at another replica, but this replica's copy is over.
            http_session.alias.leave();
        }
    }

    pub(super) fn end_on_drop(self: &Arc<Self>, http_session: &HttpSession) -> EndOnDrop {
        EndOnDrop(self.clone(), Some(http_session.id.clone()))
    }

    pub(super) fn drain(&self) {
        self.all()
            .iter()
            .for_each(|http_session| http_session.session.drain());
    }

    /// Ends idle sessions, for as long as it is polled.
    ///
    /// An open stream proves nothing, since a proxy may hold it for a client that is long gone. So
    /// a quiet client is pinged, and its session ends if it does not answer.
    async fn expire(self: Arc<Self>) {
        let limit = self.idle_timeout();
        loop {
            tokio::time::sleep((limit / 8).max(Duration::from_millis(1))).await;
            for http_session in self.all() {
                match http_session.session.idle() {
                    idle if idle >= limit => self.end(&http_session.id),
                    idle if idle >= limit / 4 => http_session.session.ping(),
                    _ => {}
                }
            }
        }
    }

    /// Ends sessions whose credential is withdrawn, or has expired and is not renewed. Streams
    /// that were cut expire at the same pace.
    async fn recheck_credentials(self: Arc<Self>) {
        let recheck = async |http_session: Arc<HttpSession>| {
            let credential = http_session.credential.lock().clone();
            let has_lapsed = credential
                .expired_for()
                .is_some_and(|time| time >= RENEWAL_GRACE);
            if has_lapsed && !http_session.session.idle().is_zero()
                || credential.is_withdrawn().await
            {
                self.end(&http_session.id);
            }
        };
        loop {
            tokio::time::sleep(RECHECK_INTERVAL).await;
            self.server.replays.expire();
            join_all(self.all().into_iter().map(&recheck)).await;
        }
    }

    fn insert(
        self: &Arc<Self>,
        id: String,
        admitted: &AdmittedRequest<'_>,
        transport: Transport,
    ) -> Result<Arc<HttpSession>, Refusal> {
        self.start_expiry.call_once(|| {
            self.server.spawn_until_stopping(self.clone().expire());
            self.server
                .spawn_until_stopping(self.clone().recheck_credentials());
        });
        let mut open = self.open.write();
        if self.server.stopping.is_cancelled() {
            return Err(Refusal::shutting_down());
        }
        if let Some(known) = open.get(&id) {
            return Ok(known.clone());
        }
        let slot = self.slots.take(&admitted.admission.caller).map_err(|_| {
            let max = self.slots.max();
            Refusal::unavailable(format!(
                "no more sessions can be opened: limits.max_sessions ({max}) is reached"
            ))
        })?;
        let http_session = open.entry(id).or_insert_with_key(|id| {
            Arc::new(HttpSession {
                id: id.clone(),
                session: Session::new(Framing::Event),
                transport,
                mount: admitted.mount.into(),
                owner: admitted.admission.caller.key(),
                alias: Caller::session(id),
                client: ClientId::unique(),
                is_stored: false.into(),
                record: Mutex::default(),
                _slot: slot,
                credential: Mutex::new(admitted.credential.kept()),
            })
        });
        Ok(http_session.clone())
    }

    /// Brings this replica's copy of a session up to date with the store.
    async fn restore(
        self: &Arc<Self>,
        store: &dyn SessionStore,
        id: &str,
        admitted: &AdmittedRequest<'_>,
    ) -> Result<(), Refusal> {
        uuid::Uuid::try_parse(id).map_err(|_| unknown())?;
        let loaded = store.load(id, self.idle_timeout()).await;
        let known = self.open.read().get(id).cloned();
        let Some(loaded) = loaded.map_err(store_failed)? else {
            // Its client now opens another, so the copy here is only kept for calls that still run.
            if known.is_some_and(|it| {
                it.is_stored.load(Ordering::Relaxed) && !it.session.idle().is_zero()
            }) {
                self.end(id);
            }
            return Err(unknown());
        };
        if known
            .as_ref()
            .is_some_and(|known| *known.record.lock() == loaded)
        {
            return Ok(());
        }
        let record = Record::parse(&loaded).ok_or_else(unknown)?;
        // The copy here is then the newer, and may have subscriptions that are still to be saved.
        if known.is_some() && record.writer == self.replica {
            return Ok(());
        }
        let settings = record.settings_for(&admitted.admission.caller, admitted.mount);
        let settings = settings.ok_or_else(unknown)?;
        let http_session = match &known {
            Some(http_session) => http_session,
            None => {
                self.make_room().await;
                &self.insert(id.into(), admitted, Transport::Streamable)?
            }
        };
        http_session.is_stored.store(true, Ordering::Relaxed);
        let exchange = admitted.exchange(Some(http_session), None);
        let session = &http_session.session;
        session.set_settings(settings);
        if known.is_none() {
            session.watch_lists(exchange.handler.list_changes(&exchange.caller));
        }
        let stored = HashSet::<String>::from_iter(record.subscriptions);
        session.retain_subscriptions(|uri| stored.contains(uri));
        let mut is_whole = true;
        for uri in stored.iter().filter(|uri| !session.is_subscribed(uri)) {
            if let Err(error) = legacy::subscribe(&exchange, uri).await {
                tracing::debug!(%error, "a stored subscription could not be renewed");
                is_whole = false;
            }
        }
        if is_whole {
            *http_session.record.lock() = loaded;
        }
        Ok(())
    }

    fn all(&self) -> Vec<Arc<HttpSession>> {
        self.open.read().values().cloned().collect()
    }

    fn store(&self) -> Option<&dyn SessionStore> {
        self.server.options.session_store.as_deref()
    }

    fn idle_timeout(&self) -> Duration {
        self.server.options.session_idle_timeout
    }
}

/// Ends a session whose client has no other way to use it.
pub(super) struct EndOnDrop(Arc<Sessions>, Option<String>);

impl EndOnDrop {
    pub(super) fn keep(mut self) {
        self.1 = None;
    }
}

impl Drop for EndOnDrop {
    fn drop(&mut self) {
        self.1.iter().for_each(|id| self.0.end(id));
    }
}

fn unknown() -> Refusal {
    Refusal::new(
        StatusCode::NOT_FOUND,
        "there is no such session; initialize a new one",
    )
}

fn store_failed(error: io::Error) -> Refusal {
    tracing::warn!(%error, "the session store failed");
    Refusal::unavailable(format!("the session store is unavailable: {error}"))
}
