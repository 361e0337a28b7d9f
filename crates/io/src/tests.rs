use std::io::{ErrorKind, Read};
use std::net;
use std::time::Duration;

use futures_util::FutureExt;
use socket2::SockRef;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio::task::spawn_blocking;

use super::BatchedStream;

/// A stream in the current runtime, and its peer, which blocks.
fn pair() -> (BatchedStream, net::TcpStream) {
    let listener = net::TcpListener::bind("127.0.0.1:0").unwrap();
    let own = net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    own.set_nonblocking(true).unwrap();
    own.set_nodelay(true).unwrap();
    SockRef::from(&own).set_send_buffer_size(32 << 10).unwrap();
    let (peer, _) = listener.accept().unwrap();
    peer.set_read_timeout(Some(Duration::from_secs(30)))
        .unwrap();
    (TcpStream::from_std(own).unwrap().into(), peer)
}

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn read(mut peer: &net::TcpStream, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    peer.read_exact(&mut bytes).unwrap();
    bytes
}

/// Writes small pieces until no more are taken, and gives their length.
async fn fill(stream: &mut BatchedStream) -> usize {
    let mut total = 0;
    let pause = Duration::from_millis(200);
    while let Ok(written) = tokio::time::timeout(pause, stream.write(&[7; 1000])).await {
        total += written.unwrap();
        tokio::task::yield_now().await;
    }
    total
}

#[tokio::test]
async fn a_small_write_waits_for_the_tasks_that_are_ready_and_needs_no_further_poll() {
    let (mut stream, peer) = pair();
    let early = peer.try_clone().unwrap();
    let ready = tokio::spawn(async move {
        early.set_nonblocking(true).unwrap();
        let seen = early.peek(&mut [0]).map_err(|error| error.kind());
        early.set_nonblocking(false).unwrap();
        seen
    });
    stream.write_all(b"ping").now_or_never().unwrap().unwrap();
    assert_eq!(ready.await.unwrap(), Err(ErrorKind::WouldBlock));
    let received = spawn_blocking(move || read(&peer, 4));
    assert_eq!(received.await.unwrap(), b"ping");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn writes_of_any_size_arrive_whole_and_in_order() {
    let connections = (0..8_usize).map(|seed| {
        let (mut stream, mut peer) = pair();
        let text = Vec::from_iter((0..1_000_000).map(|at| ((at + seed) % 251) as u8));
        let sent = text.clone();
        tokio::spawn(async move {
            let mut rest = &sent[..];
            for size in [1, 300, 4_096, 4_097, 2_000, 2_000, 2_000, 70_000, 5].repeat(13) {
                let (piece, after) = rest.split_at(size.min(rest.len()));
                stream.write_all(piece).await.unwrap();
                rest = after;
                if (rest.len() + seed) % 3 == 0 {
                    tokio::task::yield_now().await;
                }
            }
            stream.shutdown().await.unwrap();
        });
        spawn_blocking(move || {
            let mut received = Vec::new();
            peer.read_to_end(&mut received).unwrap();
            assert!(received == text);
        })
    });
    for connection in Vec::from_iter(connections) {
        connection.await.unwrap();
    }
}

#[tokio::test]
async fn what_a_full_socket_left_behind_follows_once_the_peer_reads() {
    let (mut stream, peer) = pair();
    let total = fill(&mut stream).await;
    let received = spawn_blocking(move || read(&peer, total));
    assert!(received.await.unwrap().iter().all(|&byte| byte == 7));
}

#[tokio::test]
async fn a_dropped_stream_sends_what_it_can_and_leaves_no_task_behind() {
    let (mut stream, mut peer) = pair();
    stream.write_all(&[0; 5_000]).await.unwrap();
    stream.write_all(b"last").await.unwrap();
    drop(stream);
    let mut received = Vec::new();
    peer.read_to_end(&mut received).unwrap();
    assert!(received.ends_with(b"last"));

    let (mut stream, _never_reads) = pair();
    fill(&mut stream).await;
    let tasks = || {
        tokio::runtime::Handle::current()
            .metrics()
            .num_alive_tasks()
    };
    assert_eq!(tasks(), 1);
    drop(stream);
    tokio::task::yield_now().await;
    assert_eq!(tasks(), 0);
}

#[tokio::test]
async fn a_write_that_fails_later_ends_the_wait_for_a_reply_and_fails_the_next() {
    let (mut stream, _silent) = pair();
    stream.shutdown().await.unwrap();
    stream.write_all(b"request").await.unwrap();
    let reply = tokio::time::timeout(Duration::from_secs(30), stream.read(&mut [0; 1])).await;
    assert_eq!(reply.unwrap().unwrap(), 0);
    let next = stream.write_all(b"more").await;
    assert_eq!(next.unwrap_err().kind(), ErrorKind::BrokenPipe);
}

#[test]
fn a_runtime_that_stands_still_holds_up_no_other_on_its_thread() {
    let (idle, busy) = (runtime(), runtime());
    let _left_waiting = idle.block_on(async {
        let (mut stream, peer) = pair();
        stream.write_all(b"a").await.unwrap();
        (stream, peer)
    });
    busy.block_on(async {
        let (mut stream, peer) = pair();
        stream.write_all(b"b").await.unwrap();
        assert_eq!(spawn_blocking(move || read(&peer, 1)).await.unwrap(), b"b");
    });
}
