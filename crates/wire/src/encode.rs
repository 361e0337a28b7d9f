//! Writes messages. Large values are passed on as chunks of their own, never copied.

use std::collections::LinkedList;
use std::convert::Infallible;
use std::io::IoSlice;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Buf, Bytes};
use http_body::{Body, Frame, SizeHint};
use toolrail_json::{RawJson, RawObject};

use super::{Id, Message};

/// What surrounds a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// Nothing: an HTTP body.
    Body,
    /// One line.
    Line,
    /// One server-sent event.
    Event,
}

/// Bytes ready to send: a [`Buf`] for vectored writes, and an HTTP [`Body`] of known length.
#[derive(Clone, Default)]
pub struct Encoded {
    /// Empty only when `rest` is too, so that a small message needs no list.
    front: Bytes,
    /// Nearly always empty, and then cheaper to move, clone and drop than a `VecDeque`.
    rest: LinkedList<Bytes>,
}

/// Below this, a copy costs less than another chunk.
const OWN_CHUNK: usize = 8 * 1024;

impl Message {
    /// The message as bytes.
    pub fn encode(&self, framing: Framing) -> Encoded {
        let mut writer = Writer::open(framing);
        writer.message(self);
        writer.close()
    }

    /// The messages as one JSON array.
    pub fn encode_batch(messages: &[Self], framing: Framing) -> Encoded {
        let mut writer = Writer::open(framing);
        writer.put(b"[");
        for (index, message) in messages.iter().enumerate() {
            writer.put(if index == 0 { b"" } else { b"," });
            writer.message(message);
        }
        writer.put(b"]");
        writer.close()
    }
}

impl Encoded {
    /// All of it in one piece, which copies only if there are several.
    pub fn into_bytes(mut self) -> Bytes {
        if self.rest.is_empty() {
            return self.front;
        }
        self.copy_to_bytes(self.remaining())
    }

    /// Queues `other` behind these bytes, so that one write can carry several messages.
    pub fn append(&mut self, mut other: Self) {
        self.push(other.front);
        self.rest.append(&mut other.rest);
    }

    /// Takes the first piece.
    pub fn next_chunk(&mut self) -> Option<Bytes> {
        let next = self.rest.pop_front().unwrap_or_default();
        Some(std::mem::replace(&mut self.front, next)).filter(|chunk| !chunk.is_empty())
    }

    fn push(&mut self, chunk: Bytes) {
        if self.front.is_empty() {
            self.front = chunk;
        } else if !chunk.is_empty() {
            self.rest.push_back(chunk);
        }
    }
}

impl From<Bytes> for Encoded {
    fn from(front: Bytes) -> Self {
        let rest = LinkedList::new();
        Self { front, rest }
    }
}

impl std::fmt::Debug for Encoded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Encoded({} bytes)", self.remaining())
    }
}

impl Buf for Encoded {
    fn remaining(&self) -> usize {
        self.front.len() + self.rest.iter().map(Bytes::len).sum::<usize>()
    }

    fn has_remaining(&self) -> bool {
        !self.front.is_empty()
    }

    fn chunk(&self) -> &[u8] {
        &self.front
    }

    fn advance(&mut self, mut count: usize) {
        while count >= self.front.len() {
            let Some(chunk) = self.next_chunk() else {
                return;
            };
            count -= chunk.len();
        }
        self.front.advance(count);
    }

    fn chunks_vectored<'a>(&'a self, slices: &mut [IoSlice<'a>]) -> usize {
        let chunks = std::iter::once(&self.front).chain(&self.rest);
        let mut count = 0;
        for (slice, chunk) in slices.iter_mut().zip(chunks.filter(|c| !c.is_empty())) {
            *slice = IoSlice::new(chunk);
            count += 1;
        }
        count
    }
}

impl Body for Encoded {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.next_chunk().map(|chunk| Ok(Frame::data(chunk))))
    }

    fn is_end_stream(&self) -> bool {
        self.front.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.remaining() as u64)
    }
}

struct Writer {
    framing: Framing,
    done: Encoded,
    pending: Vec<u8>,
}

impl Writer {
    fn open(framing: Framing) -> Self {
        let mut pending = Vec::with_capacity(512);
        if framing == Framing::Event {
            pending.extend_from_slice(b"event: message\ndata: ");
        }
        Self {
            framing,
            done: Encoded::default(),
            pending,
        }
    }

    fn close(mut self) -> Encoded {
        self.put(match self.framing {
            Framing::Body => b"",
            Framing::Line => b"\n",
            Framing::Event => b"\n\n",
        });
        self.done.push(self.pending.into());
        self.done
    }

    fn message(&mut self, message: &Message) {
        self.put(b"{\"jsonrpc\":\"2.0\"");
        match message {
            Message::Request { id, method, params } => {
                self.id(id);
                self.call(method, params);
            }
            Message::Notification { method, params } => self.call(method, params),
            Message::Response { id, outcome } => {
                if let Some(id) = id {
                    self.id(id);
                }
                match outcome {
                    Ok(result) => self.object(b",\"result\":{", result),
                    Err(error) => self.object(b",\"error\":{", &error.to_object()),
                }
            }
        }
        self.put(b"}");
    }

    fn id(&mut self, id: &Id) {
        self.put(b",\"id\":");
        match id {
            Id::Number(number) => self.put(itoa::Buffer::new().format(*number).as_bytes()),
            Id::Other(json) => self.put(json.as_bytes()),
        }
    }

    fn call(&mut self, method: &str, params: &RawObject) {
        self.put(b",\"method\":");
        toolrail_json::write_string(&mut self.pending, method);
        if !params.is_empty() {
            self.object(b",\"params\":{", params);
        }
    }

    fn object(&mut self, opening: &[u8], object: &RawObject) {
        self.put(opening);
        for (index, (key, value)) in object.iter().enumerate() {
            self.put(if index == 0 { b"" } else { b"," });
            toolrail_json::write_string(&mut self.pending, key);
            self.put(b":");
            self.value(value);
        }
        self.put(b"}");
    }

    fn value(&mut self, json: &RawJson) {
        let value = json.as_bytes();
        if self.framing != Framing::Body && memchr::memchr2(b'\n', b'\r', value).is_some() {
            // In valid JSON a raw line break is always white space between tokens.
            let flat = |&byte| {
                if byte == b'\n' || byte == b'\r' {
                    b' '
                } else {
                    byte
                }
            };
            self.pending.extend(value.iter().map(flat));
        } else if value.len() < OWN_CHUNK {
            self.put(value);
        } else {
            self.done.push(std::mem::take(&mut self.pending).into());
            self.done.push(json.clone().into_bytes());
        }
    }

    fn put(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
    }
}
