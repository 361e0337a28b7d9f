//! A TCP stream whose small writes go out together with those of other streams.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;

use crate::batch;
use crate::writer::Writer;

/// A TCP stream that holds a small write back until the other tasks that are ready have run.
///
/// What has been written is sent by a task of the runtime, with no further poll of the stream. As with
/// the kernel's own buffer, a flush does not wait for that, and a shutdown does. A failure to send
/// ends the connection, and the next write gets its error.
#[derive(Debug)]
pub struct BatchedStream {
    reader: OwnedReadHalf,
    writer: Arc<Writer>,
}

impl From<TcpStream> for BatchedStream {
    fn from(stream: TcpStream) -> Self {
        let (reader, writer) = stream.into_split();
        let writer = Writer::new(writer);
        Self { reader, writer }
    }
}

impl AsyncRead for BatchedStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.reader).poll_read(cx, buffer)
    }
}

impl AsyncWrite for BatchedStream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Some(length) = self.writer.hold(pieces) else {
            return self.writer.poll_write(cx, pieces);
        };
        batch::add(&self.writer);
        Poll::Ready(Ok(length))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_shutdown(cx)
    }
}

impl Drop for BatchedStream {
    fn drop(&mut self) {
        self.writer.close();
    }
}

#[cfg(feature = "client")]
impl hyper_util::client::legacy::connect::Connection for BatchedStream {
    fn connected(&self) -> hyper_util::client::legacy::connect::Connected {
        self.reader.as_ref().connected()
    }
}
