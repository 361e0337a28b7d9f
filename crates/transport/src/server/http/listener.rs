//! The accept loop for a TCP socket.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use toolrail_io::BatchedStream;

use super::HttpService;

/// A running HTTP listener. Dropping it ends every connection and call of its service at once.
#[derive(Debug)]
pub struct Listener {
    address: SocketAddr,
    service: HttpService,
}

/// The pause after a failed accept, which usually means that no file descriptor is left.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// Connections that may wait to be accepted, so that a burst of clients is not made to retry.
const BACKLOG: i32 = 4096;

impl Listener {
    /// Starts serving on a bound socket.
    ///
    /// # Errors
    /// If the socket's address cannot be read.
    pub fn start(socket: TcpListener, service: HttpService) -> io::Result<Self> {
        let address = socket.local_addr()?;
        // A system that will not lengthen the backlog still serves.
        let _ = socket2::SockRef::from(&socket).listen(BACKLOG);
        service
            .server()
            .spawn_until_stopping(accept(socket, service.clone()));
        if let Some(tls) = service.server().options.tls.clone() {
            service.server().spawn_until_stopping(tls.follow_renewals());
        }
        Ok(Self { address, service })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// `https` if it speaks TLS, and else `http`.
    pub fn scheme(&self) -> &'static str {
        let tls = self.service.server().options.tls.as_ref();
        tls.map_or("http", |_| "https")
    }

    /// Stops accepting, and waits up to the shutdown timeout for calls in flight.
    pub async fn stop(self) {
        self.service.stop().await;
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.service.server().stopped.cancel();
    }
}

async fn accept(socket: TcpListener, service: HttpService) {
    let max = service.server().options.max_connections;
    let places = Arc::new(Semaphore::new(max.min(Semaphore::MAX_PERMITS)));
    loop {
        match socket.accept().await {
            Ok((stream, client)) => match places.clone().try_acquire_owned() {
                Ok(place) => hand_over(stream, client, service.clone(), place),
                // Telling a client of TLS why would take the handshake that there is no room for.
                Err(_) if service.server().options.tls.is_some() => drop(stream),
                Err(_) => refuse(stream, max),
            },
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

/// The worker is picked by chance. In turns, clients that each open one busy and one idle
/// connection would load only every other worker.
fn hand_over(
    stream: TcpStream,
    client: SocketAddr,
    service: HttpService,
    place: OwnedSemaphorePermit,
) {
    let workers = &service.server().options.workers;
    let pick = (RandomState::new().hash_one(client) as usize).checked_rem(workers.len());
    let worker = pick.map_or_else(Handle::current, |pick| workers[pick].clone());
    // A socket wakes the runtime that it is registered with, so it must leave this one.
    let stream = stream.into_std();
    worker.spawn(async move {
        match stream.and_then(TcpStream::from_std) {
            Ok(stream) => serve(stream, client, service).await,
            Err(error) => tracing::warn!(%error, "cannot accept a connection"),
        }
        drop(place);
    });
}

async fn serve(stream: TcpStream, client: SocketAddr, service: HttpService) {
    // A client that says nothing gives its place up sooner than one that is between two requests.
    let first_byte = &mut [0];
    let spoke = tokio::time::timeout(
        service.server().options.request_timeout,
        stream.peek(first_byte),
    );
    if let Some(Ok(Ok(1))) = service.server().stopping.run_until_cancelled(spoke).await
        && let Ok(local) = tune(&stream).and_then(|()| stream.local_addr())
    {
        let client = Some(client);
        let local = Some(local.ip().to_canonical());
        let stream = BatchedStream::from(stream);
        match &service.server().options.tls {
            // Boxed, so that a plain connection's task is no larger for it.
            Some(tls) => {
                tls.serve(stream, first_byte[0], &service, local, client)
                    .boxed()
                    .await
            }
            None => service.serve_client(stream, local, client).await,
        }
    }
}

/// Answers without waiting for the request, since the point is to hold no descriptor for it.
fn refuse(stream: TcpStream, max: usize) {
    let reason = format!("too many connections: limits.max_connections is {max}\n");
    let length = reason.len();
    let response = format!(
        "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\nretry-after: 1\r\n\
         content-length: {length}\r\n\r\n{reason}"
    );
    let _ = socket2::SockRef::from(&stream).send(response.as_bytes());
}

fn tune(stream: &TcpStream) -> io::Result<()> {
    // A client that has vanished, or stopped reading, leaves our writes unacknowledged.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(stream)
        .set_tcp_user_timeout(Some(super::service::IDLE_CONNECTION_TIMEOUT))?;
    // Without this, the second event of a stream waits 40 ms for the first one's acknowledgement.
    stream.set_nodelay(true)
}
