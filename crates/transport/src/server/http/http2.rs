//! Serves one HTTP/2 connection.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::Request;
use http_body_util::BodyExt;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::sleep;

use super::HttpService;
use super::service::IDLE_CONNECTION_TIMEOUT;

/// A proxy puts many clients' calls and open streams on one connection.
const MAX_STREAMS: u32 = 1_024;

/// Each request holds a clone until its response has ended.
type Activity = Arc<AtomicBool>;

pub(super) async fn serve(
    service: &HttpService,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    local: Option<IpAddr>,
    client: Option<SocketAddr>,
) {
    let activity = Activity::default();
    let respond = |request: Request<_>| {
        let service = service.clone();
        let activity = activity.clone();
        activity.store(true, Ordering::Relaxed);
        async move {
            let response = service.0.respond(request, local, client).await;
            let hold = move |never: Infallible| {
                let _until_the_body_is_dropped = &activity;
                never
            };
            Ok::<_, Infallible>(response.map(|body| body.map_err(hold)))
        }
    };
    let stopping = service.server().stopping.child_token();
    let serve = async {
        let mut connection = pin!(
            http2::Builder::new(TokioExecutor::new())
                .max_concurrent_streams(MAX_STREAMS)
                .serve_connection(TokioIo::new(stream), service_fn(respond))
        );
        tokio::select! {
            ended = connection.as_mut() => return ended,
            () = stopping.cancelled() => {}
            () = idle(&activity) => {}
        }
        connection.as_mut().graceful_shutdown();
        tokio::select! {
            ended = connection => ended,
            // The client has ignored the GOAWAY.
            () = idle(&activity) => Ok(()),
        }
    };
    if let Some(Err(error)) = service.server().track(serve).await {
        tracing::debug!(%error, "a client's connection ended");
    }
}

/// hyper has no timeout for an HTTP/2 connection that carries no request.
async fn idle(activity: &Activity) {
    loop {
        sleep(IDLE_CONNECTION_TIMEOUT).await;
        let is_busy = Arc::strong_count(activity) > 1;
        if !activity.swap(is_busy, Ordering::Relaxed) && !is_busy {
            return;
        }
    }
}
