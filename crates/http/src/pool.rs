//! Keeps connections between requests, and sends each request on one of them.
//!
//! An HTTP/1.1 socket has no task of its own: the task that makes the request drives it. A connection
//! is used only on the runtime that opened it, which is the one that its socket wakes.

use std::error::Error as _;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{ACCEPT_ENCODING, HOST, PROXY_AUTHORIZATION, RANGE, USER_AGENT};
use http::uri::Authority;
use http::{HeaderValue, Request, Response, Uri};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper::client::conn::{TrySendError, http1, http2};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioExecutor;
use parking_lot::Mutex;
use tokio::runtime::{Handle, Id};
use tokio::task::coop::unconstrained;
use tokio::time::Instant;

use crate::dialer::{Dialer, Stream};
use crate::failure::{BoxError, Failure};
use crate::upload::Upload;

pub(crate) struct Pool {
    dialer: Dialer,
    idle: Mutex<Idle>,
}

/// A response's body. Dropping it unread closes its socket, or resets its HTTP/2 stream.
pub(crate) struct Body {
    incoming: Incoming,
    /// The HTTP/1.1 socket that it comes on, and the pool that gets the socket back.
    socket: Option<(Box<Socket>, Arc<Pool>)>,
    ended: bool,
}

#[derive(Default)]
struct Idle {
    /// Oldest first.
    connections: Vec<Kept>,
    is_swept: bool,
}

struct Kept {
    connection: Connection,
    runtime: Id,
    /// When it is closed.
    until: Instant,
}

enum Connection {
    Http1(Box<Socket>),
    /// Shared by any number of requests, so it stays in the pool while it is in use.
    Http2(Box<Uri>, http2::SendRequest<Upload>),
}

struct Socket {
    /// Any URI on its origin.
    origin: Uri,
    runtime: Id,
    host: HeaderValue,
    forwarding_proxy: Option<Intercept>,
    sender: http1::SendRequest<Upload>,
    /// Dropped when it ends, which fails whatever waits on it.
    connection: Option<http1::Connection<Box<dyn Stream>, Upload>>,
    /// Whether the connection was last polled with a task's waker.
    has_waker: bool,
}

enum Unanswered {
    /// Nothing was written, and the request is back in its place.
    Unsent(hyper::Error),
    Broken(hyper::Error),
}

/// Node and uvicorn close a socket after five idle seconds. A call that crosses that close has an
/// unknown outcome, so we close first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// Small enough to stay in the processor's cache between the read and the copy.
const READ_BUFFER: usize = 128 * 1024;
/// How often a request is offered again to an HTTP/2 server that says it has not processed it.
const MAX_HTTP2_RETRIES: usize = 8;
const AGENT: HeaderValue =
    HeaderValue::from_static(concat!("toolrail/", env!("CARGO_PKG_VERSION")));

impl Pool {
    pub(crate) fn new(dialer: Dialer) -> Arc<Self> {
        let idle = Mutex::default();
        Arc::new(Self { dialer, idle })
    }

    /// Sends `request` to `uri`, whatever URI it holds. It is lent, since each future that took it
    /// by value would keep room for a copy.
    pub(crate) async fn send(
        self: &Arc<Self>,
        uri: &Uri,
        request: &mut Request<Upload>,
    ) -> Result<Response<Body>, Failure> {
        let headers = request.headers_mut();
        headers.entry(USER_AGENT).or_insert(AGENT);
        // A range would be one of the compressed bytes, which cannot be read alone.
        let accepted = if headers.contains_key(RANGE) {
            const { HeaderValue::from_static("identity") }
        } else {
            const { HeaderValue::from_static("gzip") }
        };
        headers.insert(ACCEPT_ENCODING, accepted);
        let mut retries = 0;
        loop {
            let pooled = self.take(uri);
            let is_reused = pooled.is_some();
            let connection = match pooled {
                Some(connection) => connection,
                None => self
                    .connect(uri)
                    .boxed()
                    .await
                    .map_err(Failure::unreached)?,
            };
            match connection {
                Connection::Http1(mut socket) => match socket.send(uri, request).await {
                    Ok(response) => {
                        let socket = Some((socket, self.clone()));
                        return Ok(response.map(|incoming| Body::new(incoming, socket)));
                    }
                    Err(Unanswered::Unsent(_)) if is_reused => {}
                    Err(Unanswered::Unsent(error)) => return Err(Failure::unreached(error)),
                    Err(Unanswered::Broken(error)) => return Err(Failure::broken(error)),
                },
                Connection::Http2(_, mut sender) => {
                    *request.uri_mut() = uri.clone();
                    let error = match sender.try_send_request(request.clone()).boxed().await {
                        Ok(response) => return Ok(response.map(|body| Body::new(body, None))),
                        Err(error) => error,
                    };
                    let (error, unprocessed) = was_unprocessed(error);
                    if !unprocessed {
                        return Err(Failure::broken(error));
                    }
                    if retries == MAX_HTTP2_RETRIES {
                        return Err(Failure::unreached(error));
                    }
                    retries += 1;
                }
            }
        }
    }

    async fn connect(self: &Arc<Self>, uri: &Uri) -> Result<Connection, BoxError> {
        // The sweep may have ended with the runtime that it ran on.
        self.idle.lock().close_expired();
        let dialed = self.dialer.dial(uri).await?;
        let runtime = Handle::current().id();
        if dialed.stream.connected().is_negotiated_h2() {
            let (sender, connection) =
                http2::handshake(TokioExecutor::new(), dialed.stream).await?;
            tokio::spawn(connection);
            self.keep(
                Connection::Http2(Box::new(uri.clone()), sender.clone()),
                runtime,
            );
            return Ok(Connection::Http2(Box::new(uri.clone()), sender));
        }
        let mut builder = http1::Builder::new();
        // Most bodies are small, and a copy of one costs less than a list of pieces.
        builder.max_buf_size(READ_BUFFER).writev(false);
        let (sender, connection) = builder.handshake(dialed.stream).await?;
        Ok(Connection::Http1(Box::new(Socket {
            origin: uri.clone(),
            runtime,
            host: HeaderValue::from_str(uri.authority().map_or("", |host| host.as_str()))?,
            forwarding_proxy: dialed.forwarding_proxy,
            sender,
            connection: Some(connection),
            has_waker: false,
        })))
    }

    /// The newest connection to the origin of `uri`.
    fn take(&self, uri: &Uri) -> Option<Connection> {
        let now = Instant::now();
        let runtime = Handle::current().id();
        let connections = &mut self.idle.lock().connections;
        let usable = |kept: &Kept| {
            kept.runtime == runtime && now < kept.until && kept.connection.serves(uri)
        };
        let at = connections.iter().rposition(usable)?;
        let kept = &mut connections[at];
        if let Connection::Http2(origin, sender) = &kept.connection {
            kept.until = now + IDLE_TIMEOUT;
            return Some(Connection::Http2(origin.clone(), sender.clone()));
        }
        Some(connections.remove(at).connection)
    }

    fn give_back(self: &Arc<Self>, mut socket: Box<Socket>) {
        // Lets it see that the exchange is over, and makes it forget the task that used it.
        if std::mem::take(&mut socket.has_waker) || !socket.sender.is_ready() {
            socket.advance(&mut Context::from_waker(Waker::noop()));
        }
        if socket.sender.is_ready() {
            let runtime = socket.runtime;
            self.keep(Connection::Http1(socket), runtime);
        }
    }

    fn keep(self: &Arc<Self>, connection: Connection, runtime: Id) {
        let until = Instant::now() + IDLE_TIMEOUT;
        let mut idle = self.idle.lock();
        idle.connections.push(Kept {
            connection,
            runtime,
            until,
        });
        if !std::mem::replace(&mut idle.is_swept, true) {
            tokio::spawn(sweep(Arc::downgrade(self)));
        }
    }
}

impl Idle {
    fn close_expired(&mut self) {
        let now = Instant::now();
        self.connections.retain(|kept| now < kept.until);
    }
}

impl Body {
    fn new(incoming: Incoming, socket: Option<(Box<Socket>, Arc<Pool>)>) -> Self {
        Self {
            incoming,
            socket,
            ended: false,
        }
    }

    pub(crate) fn stated_length(&self) -> Option<u64> {
        self.incoming.size_hint().exact()
    }

    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>, Failure> {
        if self.ended {
            return Ok(None);
        }
        let mut next = |cx: &mut Context<'_>| Pin::new(&mut self.incoming).poll_frame(cx);
        let frame = match &mut self.socket {
            Some((socket, _)) => poll_fn(|cx| socket.drive(cx, &mut next)).await,
            None => poll_fn(next).await,
        };
        let frame = frame.transpose().map_err(Failure::broken)?;
        self.ended = frame.is_none() || self.incoming.is_end_stream();
        if let Some((socket, pool)) = self.socket.take_if(|_| self.ended) {
            pool.give_back(socket);
        }
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }
}

impl Connection {
    fn serves(&self, uri: &Uri) -> bool {
        let origin = match self {
            Self::Http1(socket) => &socket.origin,
            Self::Http2(_, sender) if sender.is_closed() => return false,
            Self::Http2(origin, _) => origin,
        };
        let [own, wanted] = [origin, uri].map(|uri| uri.authority().map(Authority::as_str));
        origin.scheme() == uri.scheme() && own == wanted
    }
}

impl Socket {
    async fn send(
        &mut self,
        uri: &Uri,
        request: &mut Request<Upload>,
    ) -> Result<Response<Incoming>, Unanswered> {
        let headers = request.headers_mut();
        headers.entry(HOST).or_insert_with(|| self.host.clone());
        // A proxy is sent the whole URI, and a server only its path and query.
        if let Some(proxy) = &self.forwarding_proxy {
            headers.extend(
                proxy
                    .basic_auth()
                    .map(|login| (PROXY_AUTHORIZATION, login.clone())),
            );
            *request.uri_mut() = uri.clone();
        } else {
            let target = uri.path_and_query().cloned();
            *request.uri_mut() = target.map(Uri::from).unwrap_or_default();
        }
        // Once tokio's budget ran out, this future would ask to be woken later. `drive` gives it a
        // waker that does nothing, so it must never ask.
        let response = self.sender.try_send_request(std::mem::take(request));
        let mut response = pin!(unconstrained(response));
        let response = poll_fn(|cx| self.drive(cx, |cx| response.as_mut().poll(cx))).await;
        // hyper gives a request back only if it wrote none of it.
        response.map_err(|mut error| match error.take_message() {
            Some(unsent) => {
                *request = unsent;
                Unanswered::Unsent(error.into_error())
            }
            None => Unanswered::Broken(error.into_error()),
        })
    }

    /// Polls for something that only the connection can bring. The connection holds the task's
    /// waker, so `wanted` needs none, and the task never wakes itself to take what it has just read.
    fn drive<T>(
        &mut self,
        cx: &mut Context<'_>,
        mut wanted: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Poll<T> {
        let quiet = &mut Context::from_waker(Waker::noop());
        // The task was most likely woken for the reply. Read under its own waker, the body would wake it again.
        if std::mem::take(&mut self.has_waker) {
            self.advance(quiet);
        }
        if let ready @ Poll::Ready(_) = wanted(quiet) {
            return ready;
        }
        self.has_waker = true;
        self.advance(cx);
        wanted(quiet)
    }

    fn advance(&mut self, cx: &mut Context<'_>) {
        self.connection
            .take_if(|connection| Pin::new(connection).poll(cx).is_ready());
    }
}

/// The error, and whether its request never left or is one that RFC 9113 section 8.7 says is safe
/// to repeat: its stream was refused, or came after the last one that a `GOAWAY` accepts.
fn was_unprocessed(mut error: TrySendError<Request<Upload>>) -> (hyper::Error, bool) {
    let unsent = error.take_message().is_some();
    let error = error.into_error();
    let cause = error
        .source()
        .and_then(|cause| cause.downcast_ref::<h2::Error>());
    let refused = cause.is_some_and(|cause| match cause.reason() {
        Some(h2::Reason::NO_ERROR) => cause.is_remote() && cause.is_go_away(),
        Some(h2::Reason::REFUSED_STREAM) => cause.is_remote() && cause.is_reset(),
        _ => false,
    });
    (error, unsent || refused)
}

/// Closes connections that have been idle too long, until there are none.
async fn sweep(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(IDLE_TIMEOUT).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut idle = pool.idle.lock();
        idle.close_expired();
        idle.is_swept = !idle.connections.is_empty();
        if !idle.is_swept {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::{options::Options, resolver::Resolver};

    #[test]
    fn a_socket_that_has_outlived_its_runtime_is_closed() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let uri = Uri::try_from(format!("http://{}", server.local_addr().unwrap())).unwrap();
        let pool = Pool::new(Dialer::new(&Options::default(), Resolver::default()));
        for idle_time in [Duration::ZERO, IDLE_TIMEOUT] {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_all().build().unwrap().block_on(async {
                tokio::time::pause();
                tokio::time::advance(idle_time).await;
                tokio::time::resume();
                pool.keep(pool.connect(&uri).await.unwrap(), Handle::current().id());
            });
        }
        let (mut first, _) = server.accept().unwrap();
        first.set_read_timeout(Some(IDLE_TIMEOUT)).unwrap();
        assert_eq!(first.read(&mut [0]).unwrap(), 0);
    }
}
