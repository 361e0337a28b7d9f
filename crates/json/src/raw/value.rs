//! One JSON value, never re-encoded.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, value::RawValue};

use super::RawObject;
use crate::{ScanError, Scanner, read_string, write_string};

/// The text of one JSON value. Cloning shares the bytes.
///
/// Key order, number spelling and unknown fields survive because nothing is decoded until someone
/// asks. Two values are equal when their text is.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RawJson(Bytes);

impl RawJson {
    /// Checks that `text` is one JSON value and keeps it.
    pub fn parse(text: impl Into<Bytes>) -> Result<Self, serde_json::Error> {
        let text = text.into();
        Scanner::new(&text)
            .and_then(|scanner| scan_all(scanner, Scanner::value))
            .map(Self)
            .map_err(|error| explain(&text, error))
    }

    /// Keeps text that a parser has already checked to be one JSON value with no space around it.
    ///
    /// Any other text makes the accessors fail, and would be written to peers as it is.
    pub fn from_validated(text: Bytes) -> Self {
        Self(text)
    }

    /// A literal that is JSON text, such as `"{}"`. It is trusted like [`from_validated`](Self::from_validated).
    pub const fn from_static(json: &'static str) -> Self {
        Self(Bytes::from_static(json.as_bytes()))
    }

    /// Encodes any serializable value.
    pub fn encode(value: &(impl Serialize + ?Sized)) -> Result<Self, serde_json::Error> {
        serde_json::to_vec(value).map(|text| Self(text.into()))
    }

    /// An array of these items.
    pub fn array(items: impl IntoIterator<Item = Self>) -> Self {
        let items: Vec<Self> = items.into_iter().collect();
        let size: usize = items.iter().map(|item| item.0.len() + 1).sum();
        let mut text = Vec::with_capacity(size.max(1) + 1);
        text.push(b'[');
        for item in &items {
            if text.len() > 1 {
                text.push(b',');
            }
            text.extend_from_slice(&item.0);
        }
        text.push(b']');
        Self(text.into())
    }

    /// Decodes into a Rust type.
    pub fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, serde_json::Error> {
        serde_json::from_slice(&self.0)
    }

    /// The JSON text.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The JSON text, without a copy.
    pub fn into_bytes(self) -> Bytes {
        self.0
    }

    /// Whether this is an object, judged by its first byte.
    pub fn is_object(&self) -> bool {
        self.0.starts_with(b"{")
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        self == "null"
    }

    /// The text, if this is a string.
    pub fn to_text(&self) -> Option<Cow<'_, str>> {
        read_string(&self.0)
    }

    /// The members, if this is an object. They share these bytes.
    pub fn to_object(&self) -> Option<RawObject> {
        scan_all(self.scanner(), RawObject::scan).ok()
    }

    /// A scanner at the start of this value.
    pub fn scanner(&self) -> Scanner<'_> {
        Scanner::of_utf8(&self.0)
    }

    /// The value of `key`, if this is an object; the last one if the key is repeated. Unlike
    /// [`to_object`](Self::to_object), it takes no memory for the other members.
    pub fn member(&self, key: &str) -> Option<Self> {
        let mut found = None;
        self.each_member(|name, value| {
            if name == key {
                found = Some(Self(self.0.slice_ref(value)));
            }
        });
        found
    }

    /// How many members it has, which is none unless this is an object.
    pub fn member_count(&self) -> usize {
        let mut count = 0;
        self.each_member(|_, _| count += 1);
        count
    }

    fn each_member(&self, mut visit: impl FnMut(&str, &[u8])) {
        // This fails only for what is no object, and so has no members.
        let _ = (self.scanner())
            .members(|scanner, key| scanner.borrowed_value().map(|value| visit(&key, value)));
    }

    /// The items, if this is an array. They share these bytes.
    pub fn to_array(&self) -> Option<Vec<Self>> {
        let mut items = Vec::new();
        let mut push =
            |scanner: &mut Scanner<'_>| scanner.value().map(|item| items.push(Self(item)));
        scan_all(self.scanner(), |scanner| scanner.elements(&mut push)).ok()?;
        Some(items)
    }
}

/// Reads a text that must hold one value and no more.
pub(super) fn scan_all<'a, T>(
    mut scanner: Scanner<'a>,
    read: impl FnOnce(&mut Scanner<'a>) -> Result<T, ScanError>,
) -> Result<T, ScanError> {
    let value = read(&mut scanner)?;
    scanner.end().map(|()| value)
}

/// The scanner knows only an offset. serde_json says what it expected, and on which line.
fn explain(text: &[u8], error: ScanError) -> serde_json::Error {
    let explained = serde_json::from_slice::<IgnoredAny>(text).err();
    explained.unwrap_or_else(|| serde_json::Error::custom(error))
}

/// Compares the JSON text, so a string value equals its quoted form.
impl PartialEq<str> for RawJson {
    fn eq(&self, json: &str) -> bool {
        self.0 == json
    }
}

impl From<Value> for RawJson {
    fn from(value: Value) -> Self {
        Self(value.to_string().into())
    }
}

/// A JSON string holding this text. To read JSON text, use [`RawJson::parse`].
impl From<&str> for RawJson {
    fn from(text: &str) -> Self {
        let mut json = Vec::with_capacity(text.len() + 2);
        write_string(&mut json, text);
        Self(json.into())
    }
}

/// A JSON string holding this text.
impl From<String> for RawJson {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

macro_rules! from_integer {
    ($($integer:ty),*) => {$(
        impl From<$integer> for RawJson {
            fn from(number: $integer) -> Self {
                Self(number.to_string().into())
            }
        }
    )*};
}

from_integer!(i32, i64, u32, u64, u128, usize);

impl From<bool> for RawJson {
    fn from(value: bool) -> Self {
        Self::from_static(if value { "true" } else { "false" })
    }
}

impl fmt::Display for RawJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

impl fmt::Debug for RawJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Written verbatim by `serde_json`; other formats are not supported.
impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value: &RawValue = self.decode().map_err(serde::ser::Error::custom)?;
        value.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Ok(Self(text.into_string().into()))
    }
}
