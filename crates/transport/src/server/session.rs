//! What is remembered about one client between its messages.

use std::collections::{HashMap, HashSet};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::{AbortHandle, Abortable, FutureExt};
use futures_util::stream::{self, SelectAll, Stream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;
use toolrail_json::RawObject;
use toolrail_outbox::Outbox;

use super::call::ClientSettings;
use super::{Notification, Notifications};
use crate::wire::{Encoded, Framing, Id, Message, RpcError};

/// One client on a pipe, an SSE stream or a streamable HTTP session.
pub(super) struct Session {
    /// Unique in this process.
    pub(super) number: u64,
    /// The way to the client for what belongs to no HTTP request.
    pub(super) outbox: Outbox,
    state: Mutex<State>,
    /// Polled by the reader alone, so that a client who does not read costs no memory.
    watches: Mutex<Watches>,
}

pub(super) type Answer = Result<RawObject, RpcError>;

/// How many resources one session or one listening request may watch.
pub(super) const MAX_SUBSCRIPTIONS: usize = 1024;

struct State {
    settings: ClientSettings,
    serial: u64,
    /// By a serial of our own, since careless clients repeat their ids.
    running: foldhash::HashMap<u64, (Id, AbortHandle)>,
    asked: HashMap<u64, oneshot::Sender<Answer>>,
    /// Replies that the stream has yet to carry.
    pending_replies: HashSet<u64>,
    last_activity: Instant,
    /// The serial of the one stream that may read, if one is open.
    reader: Option<u64>,
    draining: bool,
}

#[derive(Default)]
struct Watches {
    streams: SelectAll<Watch>,
    uris: HashSet<String>,
}

/// The updates of the resource `uri`, or with none the list changes.
struct Watch {
    uri: Option<String>,
    notifications: Notifications,
}

impl Session {
    pub(super) fn new(framing: Framing) -> Arc<Self> {
        static NUMBERS: AtomicU64 = AtomicU64::new(1);
        Arc::new(Self {
            number: NUMBERS.fetch_add(1, Ordering::Relaxed),
            outbox: Outbox::new(framing),
            state: Mutex::new(State {
                settings: ClientSettings::assumed(None),
                serial: 0,
                running: Default::default(),
                asked: HashMap::new(),
                pending_replies: HashSet::new(),
                last_activity: Instant::now(),
                reader: None,
                draining: false,
            }),
            watches: Mutex::default(),
        })
    }

    pub(super) fn settings(&self) -> ClientSettings {
        self.state.lock().settings.clone()
    }

    pub(super) fn set_settings(&self, settings: ClientSettings) {
        self.state.lock().settings = settings;
    }

    /// Makes a request cancellable from now on. It gives `None` if it was cancelled.
    pub(super) fn run<F: Future>(
        self: &Arc<Self>,
        id: Id,
        work: F,
    ) -> impl Future<Output = Option<F::Output>> + use<F> {
        let (abort, registration) = AbortHandle::new_pair();
        let entry = self.enter(|state, serial| drop(state.running.insert(serial, (id, abort))));
        // Not an `async` block, whose future would keep room for `work` twice.
        Abortable::new(work, registration).map(move |outcome| {
            drop(entry);
            outcome.ok()
        })
    }

    /// Keeps the stream open, even while draining, for as long as the entry lives.
    pub(super) fn hold_stream_open(self: &Arc<Self>) -> Entry {
        self.enter(|state, serial| state.pending_replies.extend([serial]))
    }

    pub(super) fn cancel(&self, id: &Id) {
        let state = self.state.lock();
        let matching = state.running.values().filter(|(running, _)| running == id);
        matching.for_each(|(_, abort)| abort.abort());
    }

    /// Takes an id for a request of ours. The answer is awaited for as long as the entry lives.
    pub(super) fn expect_answer(self: &Arc<Self>) -> (Entry, oneshot::Receiver<Answer>) {
        let (sender, receiver) = oneshot::channel();
        let entry = self.enter(|state, serial| {
            if !state.draining {
                state.asked.insert(serial, sender);
            }
        });
        (entry, receiver)
    }

    pub(super) fn answer(&self, id: &Id, answer: Answer) {
        let waiting = id
            .as_u64()
            .and_then(|id| self.state.lock().asked.remove(&id));
        if let Some(waiting) = waiting {
            // The asker may just have been cancelled.
            let _ = waiting.send(answer);
        }
    }

    /// Starts passing on the list changes.
    pub(super) fn watch_lists(&self, notifications: Notifications) {
        let mut watches = self.watches.lock();
        watches.retain(|uri| uri.is_some());
        watches.streams.push(Watch {
            uri: None,
            notifications,
        });
        self.outbox.wake();
    }

    /// Starts passing on a resource's updates. `false` if the session watches too many.
    pub(super) fn subscribe(&self, uri: &str, notifications: Notifications) -> bool {
        let mut watches = self.watches.lock();
        if watches.uris.contains(uri) {
            watches.retain(|other| other != Some(uri));
        } else if watches.uris.len() >= MAX_SUBSCRIPTIONS {
            return false;
        }
        watches.uris.insert(uri.into());
        let uri = Some(uri.into());
        watches.streams.push(Watch { uri, notifications });
        self.outbox.wake();
        true
    }

    pub(super) fn retain_subscriptions(&self, keep: impl Fn(&str) -> bool) {
        let mut watches = self.watches.lock();
        if watches.uris.extract_if(|uri| !keep(uri)).count() > 0 {
            watches.retain(|uri| uri.is_none_or(&keep));
            self.outbox.wake();
        }
    }

    pub(super) fn is_subscribed(&self, uri: &str) -> bool {
        self.watches.lock().uris.contains(uri)
    }

    pub(super) fn subscriptions(&self) -> Vec<String> {
        self.watches.lock().uris.iter().cloned().collect()
    }

    /// Everything for the client that belongs to no HTTP request. An earlier such stream ends.
    pub(super) fn stream(self: &Arc<Self>) -> impl Stream<Item = Encoded> + Unpin + use<> {
        let entry = self.enter(|state, serial| state.reader = Some(serial));
        self.outbox.wake();
        stream::poll_fn(move |cx| entry.poll_stream(cx))
    }

    pub(super) fn touch(&self) {
        self.state.lock().last_activity = Instant::now();
    }

    /// For how long the client has neither spoken nor had a call running.
    pub(super) fn idle(&self) -> Duration {
        let state = self.state.lock();
        if state.running.is_empty() {
            state.last_activity.elapsed()
        } else {
            Duration::ZERO
        }
    }

    /// Asks a client with an open stream for a sign of life. Any message from it counts as one.
    pub(super) fn ping(&self) {
        let mut state = self.state.lock();
        if state.reader.is_some() {
            state.serial += 1;
            self.outbox.offer(&Message::Request {
                id: Id::Number(state.serial),
                method: "ping".into(),
                params: RawObject::new(),
            });
        }
    }

    /// Gives up on open questions, and ends the stream once it owes no reply.
    pub(super) fn drain(&self) {
        let mut state = self.state.lock();
        state.draining = true;
        state.asked.clear();
        if state.pending_replies.is_empty() {
            self.outbox.close();
        }
    }

    /// Cancels the client's calls and ends its stream.
    pub(super) fn end(&self) {
        self.drain();
        let running = std::mem::take(&mut self.state.lock().running);
        running.values().for_each(|(_, abort)| abort.abort());
        *self.watches.lock() = Watches::default();
        self.outbox.close();
    }

    fn enter(self: &Arc<Self>, register: impl FnOnce(&mut State, u64)) -> Entry {
        let mut state = self.state.lock();
        state.serial += 1;
        let serial = state.serial;
        register(&mut state, serial);
        let session = self.clone();
        Entry { session, serial }
    }
}

/// A running request, a reply, a question or a stream, which the session forgets when this is dropped.
pub(super) struct Entry {
    session: Arc<Session>,
    serial: u64,
}

impl Entry {
    pub(super) fn id(&self) -> Id {
        Id::Number(self.serial)
    }

    fn poll_stream(&self, cx: &mut Context<'_>) -> Poll<Option<Encoded>> {
        let Session {
            outbox,
            state,
            watches,
            ..
        } = &*self.session;
        if state.lock().reader != Some(self.serial) {
            return Poll::Ready(None);
        }
        if let Poll::Ready(queued) = outbox.poll_take(cx) {
            return Poll::Ready(queued);
        }
        let Poll::Ready(Some(notification)) = watches.lock().streams.poll_next_unpin(cx) else {
            return Poll::Pending;
        };
        let method = notification.method.into();
        let params = notification.params;
        let message = Message::Notification { method, params };
        Poll::Ready(Some(message.encode(outbox.framing())))
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut state = self.session.state.lock();
        if state.running.remove(&self.serial).is_some() {
            state.last_activity = Instant::now();
        } else if state.pending_replies.remove(&self.serial) {
            if state.draining && state.pending_replies.is_empty() {
                self.session.outbox.close();
            }
        } else {
            state.asked.remove(&self.serial);
            state.reader.take_if(|reader| *reader == self.serial);
        }
    }
}

impl Watches {
    fn retain(&mut self, keep: impl Fn(Option<&str>) -> bool) {
        let all = std::mem::take(&mut self.streams).into_iter();
        self.streams = all.filter(|watch| keep(watch.uri.as_deref())).collect();
    }
}

impl Stream for Watch {
    type Item = Notification;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Notification>> {
        self.notifications.poll_next_unpin(cx)
    }
}
