//! An open connection, which takes requests of one shape whatever its server speaks.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{Mutex, Semaphore};
use toolrail_auth::Caller;
use toolrail_json::RawObject;

use super::calls::Step;
use super::exchange::Exchange;
use super::http::Session;
use super::parking::{CallIdentity, Parking};
use super::peer::{Link, PeerHandle};
use super::{
    Error, ErrorKind, List, Notice, Request, ServerInfo, Stage, Subscription, changes, result_type,
    session_loss,
};
use crate::wire::log::severity;
use crate::wire::{Era, RpcError};

/// A connection to one server, for any number of requests at once.
///
/// Dropping it kills the server's process, if it has one; [`close`](Self::close) is gentler.
pub struct Connection {
    parking: Parking,
    opened: PeerHandle,
    server: ServerInfo,
    /// The lowest log level that a legacy server was asked for. It has one for all callers.
    log_level: Mutex<Option<usize>>,
    turns: Option<Arc<Semaphore>>,
}

/// A server that declares logging may still ignore `logging/setLevel`.
const SET_LEVEL_TIMEOUT: Duration = Duration::from_secs(2);

impl Connection {
    /// What the server said about itself.
    pub fn server(&self) -> &ServerInfo {
        &self.server
    }

    /// Whether tool arguments are mirrored in headers here, so that a tool whose `x-mcp-header`
    /// annotations are invalid cannot be used.
    pub fn mirrors_params(&self) -> bool {
        self.is_streamable_http() && self.server.revision().era() == Era::Modern
    }

    /// Whether it runs over streamable HTTP, and not over a pipe or the SSE transport.
    pub fn is_streamable_http(&self) -> bool {
        matches!(&self.opened.peer.link, Link::Http(session) if session.is_streamable())
    }

    /// The server's address, if it is reached over HTTP. It may hold secrets.
    pub fn url(&self) -> Option<&url::Url> {
        self.http().map(Session::server_url)
    }

    /// Whether the server may tell this connection from another: by a process, a session or a cookie.
    pub fn has_state(&self) -> bool {
        !self.mirrors_params() || self.http().is_some_and(Session::has_cookies)
    }

    /// Whether the server will tell when its list of `capability`, such as `tools`, changes. Many
    /// declare that they do, and have no stream to do it on.
    pub fn hears_of_changes(&self, capability: &str) -> bool {
        let has_stream = match (self.server.revision().era(), self.http()) {
            (Era::Legacy, Some(session)) => session.has_shared_stream.load(Ordering::Relaxed),
            (Era::Legacy, None) => true,
            _ => !self.opened.peer.settings.is_sequential(),
        };
        has_stream && self.server.offers_flag(capability, "listChanged")
    }

    /// Sends a request and waits for its result, which is as the server wrote it: an absent
    /// `resultType` means `complete`. Dropping the future cancels the request.
    ///
    /// When a legacy server asks a question in the middle of a call, the result is `input_required`
    /// and the call is parked. Repeat the request with `inputResponses` and `requestState` to go on.
    pub async fn request(&self, mut request: Request<'_>) -> Result<RawObject, Error> {
        let peer = &self.opened.peer;
        let era = self.server.revision().era();
        peer.refresh_context(&request.context);
        let identity = CallIdentity::of(&request);
        let (mut exchange, mut unanswered) = match era {
            Era::Legacy if request.params.get("requestState").is_some() => {
                self.parking.resume(&identity, &request)?
            }
            _ => {
                let turn = match &self.turns {
                    Some(turns) => turns.clone().acquire_owned().boxed().await.ok(),
                    None => None,
                };
                if !request.runs_code() {
                    self.admit(&request.context.caller)?;
                }
                if let (Era::Legacy, Some(level)) = (era, request.log_level) {
                    self.lower_log_level(level).boxed().await;
                }
                let mut exchange = Exchange::start(peer, &mut request, era)?;
                exchange.turn = turn;
                if let Some(sink) = request.notices {
                    sink(Notice::Sent(exchange.id));
                }
                (exchange, None)
            }
        };
        let mut missing = None;
        loop {
            let step = match unanswered.take() {
                Some(question) => Step::Question(question),
                None => exchange.next().await,
            };
            let notice = match step {
                Step::Done(Ok(result)) => {
                    return result_type::check(result, &request, &self.server);
                }
                Step::Done(Err(error)) => {
                    drop(exchange);
                    return Err(match missing.filter(|_| error.rpc().is_some()) {
                        Some(capability) => missing_capability(capability),
                        None => session_loss::check(peer, error).await,
                    });
                }
                Step::Question(question) => {
                    let may_park = era == Era::Legacy && request.is_call();
                    let is_roots = question.capability() == Some("roots");
                    if may_park
                        && question.is_supported_by(&request.declared_capabilities())
                        && (!is_roots || request.may_reserve && exchange.reserve())
                    {
                        return self.parking.park(identity, exchange, question, &request);
                    }
                    // A request for roots gets an empty list, which is an answer.
                    let needed = question.capability().filter(|_| !is_roots);
                    missing = needed.filter(|_| may_park).or(missing);
                    exchange.decline(&question, "the caller does not support it");
                    continue;
                }
                Step::Progress(params) => Notice::Progress(params),
                Step::Log(params) if is_wanted(&params, request.log_level) => Notice::Log(params),
                Step::Log(_) | Step::Acknowledged => continue,
            };
            if let Some(sink) = request.notices {
                sink(notice);
            }
        }
    }

    /// The server's process, if the connection started one.
    pub fn pid(&self) -> Option<u32> {
        self.opened.child.as_ref().map(|child| child.id())
    }

    /// Calls `listener` whenever one of the server's lists may have changed. It must not block.
    /// Only the first listener counts.
    pub fn on_change(&self, listener: impl Fn(List) + Send + Sync + 'static) {
        self.opened
            .peer
            .on_change
            .get_or_init(|| Box::new(listener));
    }

    /// Watches a resource. Those who watch the same one share a subscription at the server.
    pub async fn subscribe(&self, uri: &str, caller: &Caller) -> Result<Subscription, Error> {
        let peer = &self.opened.peer;
        let needs_stream = self.is_streamable_http() || peer.era() == Some(Era::Modern);
        if needs_stream && peer.settings.is_sequential() {
            let message = "watching a resource takes a stream, which `concurrency: 1` rules out";
            return Err(Error::new(ErrorKind::InvalidRequest, message).before(Stage::Call));
        }
        let mut context = peer.context();
        context.caller = caller.clone();
        peer.refresh_context(&context);
        self.admit(caller)?;
        peer.calls.sharing().add_user(caller);
        match Subscription::open(peer, uri).await {
            Err(error) => Err(session_loss::check(peer, error).await),
            opened => opened,
        }
    }

    /// The end of what the server has written to stderr, with its secrets masked, if it is our child.
    pub fn stderr(&self) -> Option<String> {
        self.opened.child.as_ref().map(|child| child.stderr())
    }

    /// Whether a call is waiting for its caller's answer, and would be lost by closing.
    pub fn has_parked_calls(&self) -> bool {
        !self.parking.is_empty()
    }

    /// Whether this `requestState` names a call that is parked here.
    pub fn has_parked(&self, state: &str) -> bool {
        self.parking.contains(state)
    }

    /// The caller whose roots a legacy server has asked for, for as long as the connection works.
    ///
    /// The server may keep those roots, so it serves nobody else. Another caller's request is not
    /// sent, and closes the connection for all but this caller.
    pub fn reserved_for(&self) -> Option<Caller> {
        let owner = self.opened.peer.calls.sharing().reserved_for.clone();
        owner.filter(|_| !self.is_lost())
    }

    /// Whether new requests need a new connection, but for those of a caller who has reserved it.
    pub fn is_closed(&self) -> bool {
        self.is_lost() || self.opened.peer.retired.is_cancelled()
    }

    /// Whether every caller needs a new connection.
    pub fn is_lost(&self) -> bool {
        self.opened.peer.cause().is_some()
    }

    /// Waits until new requests need a new connection, and tells why. Over HTTP, those in flight
    /// go on until the connection is closed or dropped.
    pub async fn closed(&self) -> Error {
        let peer = &self.opened.peer;
        peer.retired.cancelled().await;
        peer.cause().cloned().unwrap_or_else(Error::closed)
    }

    /// Fails the requests in flight, ends the server's session, and stops its process.
    pub async fn close(&self) {
        self.opened.close().await;
    }

    pub(super) async fn new(opened: PeerHandle, server: ServerInfo) -> Self {
        let peer = &opened.peer;
        let turns = (peer.settings.concurrency.as_ref()).map(|(max, shared)| match peer.link {
            Link::Http(_) => shared.clone(),
            Link::Pipe(_) => Arc::new(Semaphore::new(*max)),
        });
        if !peer.settings.is_sequential() {
            changes::listen(peer, &server).await;
        }
        Self {
            turns,
            parking: Parking::default(),
            opened,
            server,
            log_level: Mutex::default(),
        }
    }

    fn http(&self) -> Option<&Session> {
        match &self.opened.peer.link {
            Link::Http(session) => Some(session),
            Link::Pipe(_) => None,
        }
    }

    fn admit(&self, caller: &Caller) -> Result<(), Error> {
        if self.opened.peer.calls.sharing().admits(caller) {
            return Ok(());
        }
        self.opened.peer.retired.cancel();
        Err(Error::reserved())
    }

    async fn lower_log_level(&self, level: &str) {
        let mut lowest = self.log_level.lock().await;
        if lowest.is_some() && *lowest <= severity(level) {
            return;
        }
        if self.server.offers("logging") {
            let peer = &self.opened.peer;
            let request = Request::new("logging/setLevel", RawObject::new().with("level", level));
            let set = Exchange::run(peer, request.with_context(peer.context()), Era::Legacy);
            // Logs are not worth failing a call for.
            let _ = tokio::time::timeout(SET_LEVEL_TIMEOUT, set).await;
        }
        *lowest = severity(level);
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("server", &self.server)
            .finish_non_exhaustive()
    }
}

/// What a modern server says where a legacy one has failed for want of an answer.
fn missing_capability(name: &'static str) -> Error {
    let required = RawObject::new().with(name, RawObject::new());
    let message = format!("the server needs {name}, which this client does not offer");
    Error::from_rpc(RpcError::missing_capability(message, required))
}

/// A message whose level is not one of MCP's counts as severe.
fn is_wanted(message: &RawObject, lowest: Option<&str>) -> bool {
    let level = message.text("level").and_then(|level| severity(&level));
    lowest.is_some_and(|lowest| level.is_none() || level >= severity(lowest))
}
