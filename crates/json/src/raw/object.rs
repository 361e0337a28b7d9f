//! A JSON object split one level deep, so that a member can change while the rest stay as they were.

use std::{borrow::Cow, fmt, sync::Arc};

use bytes::Bytes;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{DeserializeOwned, Error as _, MapAccess, Visitor},
};
use smallvec::SmallVec;

use super::RawJson;
use super::value::scan_all;
use crate::{ScanError, Scanner, write_string};

/// The members of a JSON object, in their order, each value still raw. Cloning shares them.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RawObject(Option<Arc<Members>>);

/// Most objects on the call path fit inline, and so take one allocation.
type Members = SmallVec<[Member; 4]>;

type Member = (Cow<'static, str>, RawJson);

impl RawObject {
    /// An object with no members.
    pub const fn new() -> Self {
        Self(None)
    }

    /// Checks that `text` is a JSON object and splits it.
    pub fn parse(text: impl Into<Bytes>) -> Result<Self, serde_json::Error> {
        let text = text.into();
        let scanned = Scanner::new(&text).and_then(|scanner| scan_all(scanner, Self::scan));
        scanned.or_else(|_| {
            RawJson::parse(text.clone())?;
            Err(serde_json::Error::custom("expected a JSON object"))
        })
    }

    /// Reads the object that `scanner` stands at.
    pub fn scan(scanner: &mut Scanner<'_>) -> Result<Self, ScanError> {
        Self::scan_filtered(scanner, |_, _| true)
    }

    /// As [`scan`](Self::scan), but spends no memory on the members that `keep` refuses.
    pub fn scan_filtered(
        scanner: &mut Scanner<'_>,
        mut keep: impl FnMut(&str, &RawJson) -> bool,
    ) -> Result<Self, ScanError> {
        let mut members = Members::new();
        scanner.members(|scanner, key| {
            let value = RawJson::from_validated(scanner.value()?);
            if keep(&key, &value) {
                members.push((key, value));
            }
            Ok(())
        })?;
        Ok(Self::from_members(members))
    }

    /// The value of `key`; the last one if the key is repeated, as in most JSON readers.
    #[inline]
    pub fn get(&self, key: &str) -> Option<&RawJson> {
        let (_, value) = self.members().iter().rfind(|(name, _)| name == key)?;
        Some(value)
    }

    /// The value of `key`, if there is one and it is a `T`.
    pub fn decode<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.get(key)?.decode().ok()
    }

    /// The value of `key`, if it is a string.
    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        self.get(key)?.to_text()
    }

    /// The value of `key`, if it is an object.
    pub fn object(&self, key: &str) -> Option<Self> {
        self.get(key)?.to_object()
    }

    /// The items of `key`, if it is an array.
    pub fn array(&self, key: &str) -> Option<Vec<RawJson>> {
        self.get(key)?.to_array()
    }

    /// Replaces the value of `key` where it stands, or adds it at the end. A repeated key is left
    /// only once, so that no reader can see the old value.
    pub fn insert(&mut self, key: impl Into<Cow<'static, str>>, value: impl Into<RawJson>) {
        let key = key.into();
        let members = Arc::make_mut(self.0.get_or_insert_default());
        let Some(first) = members.iter().position(|(name, _)| *name == key) else {
            return members.push((key, value.into()));
        };
        members[first].1 = value.into();
        let mut is_first = true;
        members.retain(|(name, _)| *name != key || std::mem::take(&mut is_first));
    }

    /// [`insert`](Self::insert), for chaining.
    #[must_use]
    pub fn with(mut self, key: impl Into<Cow<'static, str>>, value: impl Into<RawJson>) -> Self {
        self.insert(key, value);
        self
    }

    /// Takes `key` out and returns its value.
    #[inline]
    pub fn remove(&mut self, key: &str) -> Option<RawJson> {
        let last = self.members().iter().rposition(|(name, _)| name == key)?;
        self.remove_at(last)
    }

    /// The members, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &RawJson)> {
        self.members().iter().map(|(key, value)| (&**key, value))
    }

    /// Whether there are no members.
    pub fn is_empty(&self) -> bool {
        self.members().is_empty()
    }

    /// The length of [`to_json`](Self::to_json), not counting escapes in keys.
    pub fn json_len(&self) -> usize {
        let member = |(key, value): (&str, &RawJson)| key.len() + value.as_bytes().len() + 4;
        self.iter().map(member).sum::<usize>().max(1) + 1
    }

    /// Joins the members into one JSON text.
    pub fn to_json(&self) -> RawJson {
        let mut text = Vec::with_capacity(self.json_len());
        text.push(b'{');
        for (index, (key, value)) in self.iter().enumerate() {
            if index > 0 {
                text.push(b',');
            }
            write_string(&mut text, key);
            text.push(b':');
            text.extend_from_slice(value.as_bytes());
        }
        text.push(b'}');
        RawJson::from_validated(text.into())
    }

    /// Takes out the member at `index`, and any other with its key.
    fn remove_at(&mut self, index: usize) -> Option<RawJson> {
        let members = Arc::make_mut(self.0.as_mut()?);
        let (key, value) = members.remove(index);
        members.retain(|(name, _)| *name != key);
        if members.is_empty() {
            self.0 = None;
        }
        Some(value)
    }

    fn from_members(members: Members) -> Self {
        Self((!members.is_empty()).then(|| Arc::new(members)))
    }

    fn members(&self) -> &[Member] {
        self.0.as_ref().map_or(&[], |members| members)
    }
}

impl<K: Into<Cow<'static, str>>> FromIterator<(K, RawJson)> for RawObject {
    fn from_iter<I: IntoIterator<Item = (K, RawJson)>>(members: I) -> Self {
        Self::from_members(members.into_iter().map(|(k, v)| (k.into(), v)).collect())
    }
}

impl IntoIterator for RawObject {
    type Item = Member;
    type IntoIter = smallvec::IntoIter<[Member; 4]>;

    fn into_iter(self) -> Self::IntoIter {
        let members = self.0.map(Arc::unwrap_or_clone);
        members.unwrap_or_default().into_iter()
    }
}

impl From<RawObject> for RawJson {
    fn from(object: RawObject) -> Self {
        object.to_json()
    }
}

impl fmt::Debug for RawObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for RawObject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor)
    }
}

/// Reads a map as a list, which keeps order and repeated keys.
struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = RawObject;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<RawObject, A::Error> {
        std::iter::from_fn(|| map.next_entry::<String, RawJson>().transpose()).collect()
    }
}
