//! The HTTP endpoints as a `tower::Service`, apart from any accept loop.

use std::convert::Infallible;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures_util::future::{BoxFuture, FutureExt};
use http::{Request, Response};
use http_body::{Body, Frame, SizeHint};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use toolrail_io::QuietBody;

use super::Routes;
use super::dispatch::Dispatcher;
use super::response::{Content, Refusal};
use super::sessions::Sessions;
use crate::server::Options;
use crate::server::options::Server;
use crate::wire::Encoded;

/// Serves streamable HTTP at `/mcp` and HTTP+SSE at `/sse`. Its clones share their sessions.
///
/// Give it to a [`Listener`](super::Listener), mount it in an application such as axum's, or call
/// [`serve_connection`](Self::serve_connection) from an accept loop of your own.
#[derive(Clone)]
pub struct HttpService(pub(super) Arc<Dispatcher>);

/// Tells how many sessions an [`HttpService`] has open, without keeping it alive.
#[derive(Clone, Debug)]
pub struct SessionCount(Weak<Sessions>);

impl SessionCount {
    /// The number at this moment.
    pub fn get(&self) -> usize {
        self.0.upgrade().map_or(0, |sessions| sessions.count())
    }
}

/// The body of a response from an [`HttpService`].
pub struct ResponseBody {
    content: Content,
    /// What is left of the message that is being sent.
    current: Encoded,
    /// The calls behind an event stream end when the last clone of their service is dropped.
    _service: HttpService,
}

/// How long a connection may wait for its next request. Longer than clients and load balancers
/// keep idle connections, so that they close first and never send into a closing socket.
pub(super) const IDLE_CONNECTION_TIMEOUT: Duration = Duration::from_secs(120);

impl HttpService {
    /// A service for these routes. It starts nothing until it gets a request.
    pub fn new(routes: Arc<dyn Routes>, options: Options) -> Self {
        let server = Server::new(options);
        let sessions = Sessions::new(server.clone());
        Self(Arc::new(Dispatcher {
            server,
            routes,
            sessions,
        }))
    }

    /// Serves HTTP/1.1 on one stream, such as a Unix socket or a TLS session, until it ends or the
    /// service stops. `local` is the socket's own address, which is accepted as a `Host`.
    pub async fn serve_connection(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        local: Option<IpAddr>,
    ) {
        self.serve_client(stream, local, None).await;
    }

    /// What tells how many sessions are open.
    pub fn session_count(&self) -> SessionCount {
        SessionCount(Arc::downgrade(&self.0.sessions))
    }

    pub(super) async fn serve_client(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        local: Option<IpAddr>,
        client: Option<SocketAddr>,
    ) {
        let respond = |request: Request<_>| {
            let response = self.0.respond(request.map(QuietBody), local, client);
            response.map(Ok::<_, Infallible>)
        };
        let server = self.server();
        // Before the connection, so that a stop waits until that has been dropped.
        let _counted = server.tasks.token();
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(IDLE_CONNECTION_TIMEOUT)
                .serve_connection(TokioIo::new(stream), service_fn(respond))
        );
        let serving = toolrail_io::filtered(connection.as_mut());
        // A child, so that connections do not contend for one lock on every poll.
        let mut ended = (server.stopping.child_token().run_until_cancelled(serving)).await;
        if ended.is_none() {
            connection.as_mut().graceful_shutdown();
            ended = server.stopped.run_until_cancelled(connection).await;
        }
        if let Some(Err(error)) = ended {
            tracing::debug!(%error, "a client's connection ended");
        }
    }

    /// Ends the streams that would never end, and waits up to the shutdown timeout for calls in
    /// flight. Later requests get a 503.
    pub async fn stop(&self) {
        self.server().stopping.cancel();
        self.0.sessions.drain();
        self.server().drain().await;
    }

    pub(super) fn server(&self) -> &Server {
        &self.0.server
    }
}

impl<B> tower_service::Service<Request<B>> for HttpService
where
    B: Body<Data: Send, Error: Send> + Send + Unpin + 'static,
{
    type Response = Response<ResponseBody>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let service = self.clone();
        let client = request.extensions().get().copied();
        Box::pin(async move {
            let response = service
                .server()
                .track(service.0.respond(request, None, client))
                .await;
            let response = response.unwrap_or_else(|| Refusal::shutting_down().into());
            Ok(response.map(|content| ResponseBody {
                content,
                current: Encoded::default(),
                _service: service,
            }))
        })
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        loop {
            if let Some(chunk) = self.current.next_chunk() {
                return Poll::Ready(Some(Ok(Frame::data(chunk))));
            }
            let Some(Ok(frame)) = ready!(Pin::new(&mut self.content).poll_frame(cx)) else {
                return Poll::Ready(None);
            };
            self.current = frame.into_data().unwrap_or_default();
        }
    }

    fn is_end_stream(&self) -> bool {
        !self.current.has_remaining() && self.content.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let rest = self.content.size_hint().exact();
        rest.map(|rest| SizeHint::with_exact(rest + self.current.remaining() as u64))
            .unwrap_or_default()
    }
}

impl fmt::Debug for HttpService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpService")
            .field(&self.server().options)
            .finish()
    }
}

impl fmt::Debug for ResponseBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseBody").finish_non_exhaustive()
    }
}
