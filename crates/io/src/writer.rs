//! The writing side of a socket, with the bytes that it has taken and not yet sent.

use std::io::{self, ErrorKind, IoSlice};
use std::net::Shutdown;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use parking_lot::Mutex;
use socket2::SockRef;
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedWriteHalf;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

/// Up to this size, the system call costs far more than a copy of the bytes.
const MAX_HELD: usize = 4_096;

#[derive(Debug)]
pub(crate) struct Writer {
    half: OwnedWriteHalf,
    held: Mutex<Held>,
}

#[derive(Debug, Default)]
struct Held {
    bytes: Vec<u8>,
    /// Sends them once the socket, which was full, has room.
    retry: Option<AbortOnDropHandle<()>>,
    /// Further writes then go straight to the socket, whose error their writer gets.
    has_failed: bool,
}

impl Writer {
    pub(crate) fn new(half: OwnedWriteHalf) -> Arc<Self> {
        let held = Mutex::default();
        Arc::new(Self { half, held })
    }

    /// Takes `pieces` for a later [`send`](Self::send), if they are small, and gives their length.
    pub(crate) fn hold(&self, pieces: &[IoSlice<'_>]) -> Option<usize> {
        let length = pieces.iter().map(|piece| piece.len()).sum();
        let Held {
            bytes, has_failed, ..
        } = &mut *self.held.lock();
        (!*has_failed && bytes.len() + length <= MAX_HELD).then(|| {
            bytes.reserve(length);
            pieces
                .iter()
                .for_each(|piece| bytes.extend_from_slice(piece));
            length
        })
    }

    /// Sends what is held, now or as soon as the socket takes it. Nobody has to poll for that.
    pub(crate) fn send(self: &Arc<Self>) {
        let mut held = self.held.lock();
        if self.send_or_end(&mut held).is_pending()
            && let Ok(runtime) = Handle::try_current()
        {
            let writer = self.clone();
            held.retry = Some(AbortOnDropHandle::new(runtime.spawn(async move {
                while writer.half.writable().await.is_ok()
                    && writer.send_or_end(&mut writer.held.lock()).is_pending()
                {}
            })));
        }
    }

    /// Writes `pieces` straight to the socket, after what is held.
    pub(crate) fn poll_write(
        &self,
        cx: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll_after_held(cx, |socket| socket.try_write_vectored(pieces))
    }

    pub(crate) fn poll_shutdown(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_after_held(cx, |_| Ok(())))?;
        match SockRef::from(self.half.as_ref()).shutdown(Shutdown::Write) {
            // The peer has closed first.
            Err(error) if error.kind() == ErrorKind::NotConnected => Poll::Ready(Ok(())),
            ended => Poll::Ready(ended),
        }
    }

    /// Sends what the socket takes at once, and gives up the rest.
    pub(crate) fn close(&self) {
        let mut held = std::mem::take(&mut *self.held.lock());
        let _ = self.try_send(&mut held.bytes);
    }

    fn poll_after_held<T>(
        &self,
        cx: &mut Context<'_>,
        write: impl Fn(&TcpStream) -> io::Result<T>,
    ) -> Poll<io::Result<T>> {
        let socket = self.half.as_ref();
        loop {
            let sent = self.try_send(&mut self.held.lock().bytes);
            match sent.and_then(|()| write(socket)) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    ready!(socket.poll_write_ready(cx))?;
                }
                written => return Poll::Ready(written),
            }
        }
    }

    /// Pending if the socket is full. Any other failure ends the connection.
    fn send_or_end(&self, held: &mut Held) -> Poll<()> {
        match self.try_send(&mut held.bytes) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Poll::Pending,
            Err(_) => {
                held.has_failed = true;
                // Whoever wrote may have gone on to read, and would wait for ever for the reply.
                let _ = SockRef::from(self.half.as_ref()).shutdown(Shutdown::Both);
            }
        }
        Poll::Ready(())
    }

    fn try_send(&self, bytes: &mut Vec<u8>) -> io::Result<()> {
        while !bytes.is_empty() {
            // A vectored write would go through the kernel's file layer, which this one skips.
            *bytes = bytes.split_off(self.half.try_write(bytes)?);
        }
        Ok(())
    }
}
