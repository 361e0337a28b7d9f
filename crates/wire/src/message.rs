//! The JSON-RPC envelope, read in one pass.

use std::borrow::Cow;

use bytes::Bytes;
use toolrail_json::{RawJson, RawObject, ScanError, Scanner, read_string};

use super::RpcError;

/// One JSON-RPC message. Absent `params` read as empty, and empty ones are not written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants and fields are JSON-RPC's own")]
pub enum Message {
    Request {
        id: Id,
        method: Cow<'static, str>,
        params: RawObject,
    },
    Notification {
        method: Cow<'static, str>,
        params: RawObject,
    },
    /// Only an error can lack its id.
    Response {
        id: Option<Id>,
        outcome: Result<RawObject, RpcError>,
    },
}

/// What one line, event or HTTP body holds.
#[derive(Debug, PartialEq, Eq)]
pub enum Incoming {
    /// One message, or why there is none.
    Single(Result<Message, Invalid>),
    /// Never empty.
    Batch(Vec<Result<Message, Invalid>>),
}

/// Something that is not a message, with what could be learnt of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    /// Its id, if that could be read.
    pub id: Option<Id>,
    /// It has a `result` or an `error`: it fails the request with this id, and is never answered.
    pub is_response: bool,
    /// What is wrong with it.
    pub error: RpcError,
}

/// A request id or progress token: a string or a number, written back as it arrived.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Id {
    /// A whole number, as ours are.
    Number(u64),
    /// A string, or any other number.
    Other(RawJson),
}

/// A batch's members are all held at once, each many times the size of the shortest one.
const MAX_BATCH: usize = 1024;
/// How many members `params`, `result` and their `_meta` may have, over all of a batch. These are
/// split, and each member then takes some thirty times the size of the shortest one.
const MAX_MEMBERS: usize = 8192;
/// How far from the end of a broken reply its id is looked for.
const ID_ROOM: usize = 256;

impl Incoming {
    /// Reads one line, event or body.
    pub fn parse(text: &Bytes) -> Self {
        let text = match text.strip_prefix("\u{feff}".as_bytes()) {
            Some(rest) => &text.slice_ref(rest),
            None => text,
        };
        let mut envelope = Envelope::default();
        match Self::scan(text, &mut envelope) {
            Ok(None) => Self::Single(envelope.message()),
            Ok(Some(batch)) if (1..=MAX_BATCH).contains(&batch.len()) => Self::Batch(batch),
            Ok(Some(_)) => {
                let reason = format!("a batch holds 1 to {MAX_BATCH} messages");
                Self::Single(Err(envelope.invalid(&reason)))
            }
            Err(cause) => Self::Single(Err(Invalid {
                // A reply's id may come after the fault, and its request is waiting.
                id: envelope.id.or_else(|| {
                    let tail = &text[text.len().saturating_sub(ID_ROOM)..];
                    Id::salvage(b"", tail).filter(|_| envelope.is_response)
                }),
                is_response: envelope.is_response,
                error: RpcError::new(RpcError::PARSE_ERROR, format!("Parse error: {cause}")),
            })),
        }
    }

    /// Each message, whether it came alone or in a batch.
    pub fn into_messages(self) -> impl Iterator<Item = Result<Message, Invalid>> {
        let (single, batch) = match self {
            Self::Single(message) => (Some(message), Vec::new()),
            Self::Batch(batch) => (None, batch),
        };
        single.into_iter().chain(batch)
    }

    fn scan(
        text: &Bytes,
        single: &mut Envelope,
    ) -> Result<Option<Vec<Result<Message, Invalid>>>, ScanError> {
        let mut scanner = Scanner::new(text)?;
        if scanner.peek() != Some(b'[') {
            single.scan(&mut scanner)?;
            return scanner.end().map(|()| None);
        }
        let mut batch = Vec::new();
        let mut members = 0;
        scanner.elements(|scanner| {
            if batch.len() > MAX_BATCH {
                return scanner.value().map(drop);
            }
            let mut envelope = Envelope {
                members,
                ..Envelope::default()
            };
            envelope.scan(scanner)?;
            members = envelope.members;
            batch.push(envelope.message());
            Ok(())
        })?;
        scanner.end().map(|()| Some(batch))
    }
}

impl Id {
    /// `None` unless `value` is a string or a number.
    pub fn from_json(value: &RawJson) -> Option<Self> {
        Self::from_text(value.as_bytes())
    }

    fn from_text(value: &[u8]) -> Option<Self> {
        if !matches!(value.first()?, b'"' | b'-' | b'0'..=b'9') {
            return None;
        }
        let number = std::str::from_utf8(value).ok()?.parse();
        // A copy, since an id can outlive the large message that it came in.
        let copy = || RawJson::from_validated(Bytes::copy_from_slice(value));
        Some(number.map_or_else(|_| Self::Other(copy()), Self::Number))
    }

    /// The id as it arrived.
    pub fn to_json(&self) -> RawJson {
        match self {
            Self::Number(number) => (*number).into(),
            Self::Other(json) => json.clone(),
        }
    }

    /// The number that we sent, even from a peer that gives `7` back as `"7"` or `7.0`.
    pub fn as_u64(&self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Other(json) => {
                let text = std::str::from_utf8(json.as_bytes()).ok()?.trim_matches('"');
                text.strip_suffix(".0").unwrap_or(text).parse().ok()
            }
        }
    }

    /// The id of a message too long to keep, where it stands in its first or last bytes.
    pub(crate) fn salvage(head: &[u8], tail: &[u8]) -> Option<Self> {
        let valid = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let head = Bytes::copy_from_slice(valid.as_bytes());
        let mut id = None;
        // The head is cut short, so the scan fails; an id counts if something follows it.
        let _ = Scanner::new(&head).ok()?.members(|scanner, key| {
            let value = RawJson::from_validated(scanner.value()?);
            if key == "id" && scanner.peek().is_some() {
                id = Self::from_json(&value);
            }
            Ok(())
        });
        id.or_else(|| {
            let (before, last) = tail.split_at(memchr::memmem::rfind(tail, b"\"id\"")?);
            before.trim_ascii_end().strip_suffix(b",")?;
            Self::from_json(RawObject::parse([b"{", last].concat()).ok()?.get("id")?)
        })
    }
}

#[derive(Default)]
struct Envelope {
    versioned: bool,
    is_response: bool,
    has_id: bool,
    /// Unset for one that is neither a string nor a number.
    id: Option<Id>,
    method: Option<Cow<'static, str>>,
    params: Option<RawObject>,
    result: Option<RawObject>,
    error: Option<RawJson>,
    fault: Option<&'static str>,
    /// Counts towards [`MAX_MEMBERS`].
    members: usize,
}

impl Envelope {
    fn scan(&mut self, scanner: &mut Scanner<'_>) -> Result<(), ScanError> {
        if scanner.peek() != Some(b'{') {
            self.fault = Some("a message is a JSON object");
            return scanner.value().map(drop);
        }
        scanner.members(|scanner, key| {
            self.is_response |= key == "result" || key == "error";
            match (&*key, scanner.peek()) {
                ("method", Some(b'"')) => self.method = Some(scanner.word()?),
                ("params", Some(b'{')) => self.params = Some(self.split(scanner)?),
                ("result", Some(b'{')) => self.result = Some(self.split(scanner)?),
                ("error", _) => {
                    let error = RawJson::from_validated(scanner.value()?);
                    self.error = Some(error).filter(|error| !error.is_null());
                }
                (key, _) => self.plain_member(key, scanner.borrowed_value()?),
            }
            Ok(())
        })
    }

    fn split(&mut self, scanner: &mut Scanner<'_>) -> Result<RawObject, ScanError> {
        let object = RawObject::scan_filtered(scanner, |key, value| {
            self.members += 1;
            // One that is shorter than this cannot have enough members to matter.
            if key == "_meta" && value.as_bytes().len() > 1024 {
                self.members += value.member_count();
            }
            self.members <= MAX_MEMBERS
        })?;
        if self.members > MAX_MEMBERS {
            self.fault = Some("`params`, `result` and `_meta` hold at most 8192 members");
        }
        Ok(object)
    }

    fn plain_member(&mut self, key: &str, value: &[u8]) {
        match (key, value) {
            ("jsonrpc", b"\"2.0\"") => self.versioned = true,
            ("jsonrpc", _) => self.versioned = read_string(value).is_some_and(|v| v == "2.0"),
            // Some peers write every member, and `null` for those that do not apply.
            ("result", b"null") => self.result = Some(RawObject::new()),
            ("method", b"null") => self.method = None,
            ("params", b"null" | b"[]") => self.params = None,
            ("id", _) => {
                self.has_id = true;
                self.id = Id::from_text(value);
            }
            ("method", _) => self.fault = Some("`method` must be a string"),
            ("params", _) => self.fault = Some("`params` must be an object"),
            ("result", _) => self.fault = Some("`result` must be an object"),
            _ => {}
        }
    }

    fn message(&mut self) -> Result<Message, Invalid> {
        let id = self.id.clone();
        self.is_response &= self.method.is_none();
        if let Some(fault) = self.fault {
            return Err(self.invalid(fault));
        }
        if let Some(method) = self.method.take() {
            let params = self.params.take().unwrap_or_default();
            return match id {
                _ if !self.versioned => Err(self.invalid("`jsonrpc` must be \"2.0\"")),
                Some(id) => Ok(Message::Request { id, method, params }),
                None if !self.has_id => Ok(Message::Notification { method, params }),
                None => Err(self.invalid("`id` must be a string or a number")),
            };
        }
        let outcome = match (&self.error, self.result.take()) {
            (Some(error), _) if id.is_some() || self.versioned => Err(RpcError::from_json(error)),
            (None, Some(result)) if id.is_some() => Ok(result),
            _ => return Err(self.invalid("a message has a `method`, or answers an `id`")),
        };
        Ok(Message::Response { id, outcome })
    }

    #[cold]
    fn invalid(&self, reason: &str) -> Invalid {
        Invalid {
            id: self.id.clone(),
            is_response: self.is_response,
            error: RpcError::new(
                RpcError::INVALID_REQUEST,
                format!("Invalid request: {reason}"),
            ),
        }
    }
}
