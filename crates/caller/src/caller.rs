//! Who is calling: a key that tells callers apart, and a token that may be relayed.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use http::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Whoever a call is made for. Cheap to clone.
///
/// Keep state under [`Caller::key`], and take the token from the newest `Caller`: a verified
/// identity keeps its key while its token rotates.
#[derive(Clone, Default)]
pub struct Caller {
    known: Option<Arc<Known>>,
    client: ClientId,
    address: Option<IpAddr>,
}

/// Tells apart the programs through which callers reach this process: a session, or a request that
/// has none. The default is this process itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClientId(u64);

/// Tells callers apart. It is the same in every process, and reveals no token.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallerKey([u8; 32]);

#[derive(Clone)]
struct Known {
    key: CallerKey,
    name: Name,
    token: Option<SecretString>,
    groups: Vec<String>,
    claims: Option<Value>,
    /// Only a session can be seen to end.
    has_left: Option<Arc<AtomicBool>>,
}

#[derive(Clone)]
enum Name {
    Given(String),
    ApiKey(String),
    /// The word that goes before the first bytes of the key.
    Fingerprint(&'static str),
}

impl Caller {
    /// A caller with neither a token nor a session.
    pub const fn anonymous() -> Self {
        Self {
            known: None,
            client: ClientId(0),
            address: None,
        }
    }

    /// The holder of `token`, which nobody here has verified. Another token is another caller.
    pub fn bearer(token: impl Into<String>) -> Self {
        let token = token.into();
        if token.is_empty() {
            return Self::anonymous();
        }
        let key = CallerKey::of(&["token", &token]);
        Self::known(key, Name::Fingerprint("token"), Some(token.into()))
    }

    /// The holder of the bearer token in an `Authorization` header, if it has one.
    pub fn from_authorization(header: &HeaderValue) -> Option<Self> {
        bearer_token(header).map(Self::bearer)
    }

    /// A caller known only by the id of its session.
    pub fn session(id: &str) -> Self {
        let mut caller = Self::known(
            CallerKey::of(&["session", id]),
            Name::Fingerprint("session"),
            None,
        );
        if let Some(known) = &mut caller.known {
            Arc::make_mut(known).has_left = Some(Arc::default());
        }
        caller
    }

    /// A user whose identity you have verified, with the token to relay for them, if any.
    pub fn verified(issuer: &str, subject: &str, token: Option<&str>) -> Self {
        let key = CallerKey::of(&["subject", issuer, subject]);
        Self::known(key, Name::Given(subject.to_owned()), token.map(Into::into))
    }

    /// The same caller, in these groups. One who is anonymous is in none.
    #[must_use]
    pub fn with_groups(mut self, groups: Vec<String>) -> Self {
        if let Some(known) = &mut self.known {
            Arc::make_mut(known).groups = groups;
        }
        self
    }

    /// The same caller, with the claims of a token that you have verified.
    #[must_use]
    pub fn with_claims(mut self, claims: Value) -> Self {
        if let Some(known) = &mut self.known {
            Arc::make_mut(known).claims = Some(claims);
        }
        self
    }

    /// Its groups.
    pub fn groups(&self) -> &[String] {
        self.known.as_ref().map_or(&[], |known| &known.groups)
    }

    /// The claims of its token, if that has been verified.
    pub fn claims(&self) -> Option<&Value> {
        self.known.as_ref()?.claims.as_ref()
    }

    /// The key to keep this caller's connections, lists and questions under.
    pub fn key(&self) -> CallerKey {
        self.known
            .as_ref()
            .map_or(CallerKey([0; 32]), |known| known.key)
    }

    /// Whether this is [`Caller::anonymous`].
    pub fn is_anonymous(&self) -> bool {
        self.known.is_none()
    }

    /// Whether its identity has been [verified](Self::verified), or it holds an [API key](Self::api_key).
    pub fn is_verified(&self) -> bool {
        let name = self.known.as_ref().map(|known| &known.name);
        match name {
            Some(Name::Given(_) | Name::ApiKey(_)) => true,
            Some(Name::Fingerprint(_)) | None => false,
        }
    }

    /// The same caller, calling through `client`. Its key stays the same.
    #[must_use]
    pub fn through(mut self, client: ClientId) -> Self {
        self.client = client;
        self
    }

    /// The same caller, calling from this network address. Its key stays the same.
    #[must_use]
    pub fn at(mut self, address: Option<IpAddr>) -> Self {
        self.address = address;
        self
    }

    /// The address that its request came from, if it came over a network.
    pub fn address(&self) -> Option<IpAddr> {
        self.address
    }

    /// The name of its [API key](Self::api_key), if it holds one.
    pub fn api_key_name(&self) -> Option<&str> {
        match &self.known.as_ref()?.name {
            Name::ApiKey(name) => Some(name),
            _ => None,
        }
    }

    /// Whether this is a request from outside with neither a token nor a session. All of those
    /// have one key, but no two are the same caller.
    pub fn is_unidentified(&self) -> bool {
        self.is_anonymous() && self.client != ClientId::default()
    }

    /// Whether the two are known to be one caller.
    pub fn is_same(&self, other: &Self) -> bool {
        self.key() == other.key() && (!self.is_anonymous() || self.client == other.client)
    }

    /// Whether the two are known to be one caller using one client.
    pub fn is_same_client(&self, other: &Self) -> bool {
        self.key() == other.key() && self.client == other.client
    }

    /// Says, to this value and its clones, that its [session](Self::session) has ended.
    pub fn leave(&self) {
        if let Some(has_left) = self.left_flag() {
            has_left.store(true, Ordering::Relaxed);
        }
    }

    /// Whether it has [left](Self::leave), so that what is kept for it alone can go.
    pub fn has_left(&self) -> bool {
        self.left_flag()
            .is_some_and(|has_left| has_left.load(Ordering::Relaxed))
    }

    /// The token that a strategy may send on. An API key of the gateway is never one.
    pub fn token(&self) -> Option<&str> {
        Some(self.known.as_ref()?.token.as_ref()?.expose_secret())
    }

    /// The holder of the API key of this name, which you have verified.
    pub fn api_key(name: &str) -> Self {
        Self::known(
            CallerKey::of(&["api key", name]),
            Name::ApiKey(name.to_owned()),
            None,
        )
    }

    /// Tells this holder of an API key's name from its earlier and later ones, so that none of them gets what
    /// is kept for another. The name stays, and the [key](Self::key) changes.
    #[must_use]
    pub fn with_id(mut self, id: &str) -> Self {
        if let Some(known) = self.known.as_mut().map(Arc::make_mut)
            && let Name::ApiKey(name) = &known.name
        {
            known.key = CallerKey::of(&["api key", name, id]);
        }
        self
    }

    fn left_flag(&self) -> Option<&AtomicBool> {
        self.known.as_ref()?.has_left.as_deref()
    }

    fn known(key: CallerKey, name: Name, token: Option<SecretString>) -> Self {
        Self {
            known: Some(Arc::new(Known {
                key,
                name,
                token,
                groups: Vec::new(),
                claims: None,
                has_left: None,
            })),
            client: ClientId::default(),
            address: None,
        }
    }
}

/// A name for logs: a subject, `key:NAME`, `token:1a2b3c4d`, `session:1a2b3c4d` or `anonymous`.
impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.known.as_deref() {
            None => f.write_str("anonymous"),
            Some(Known {
                name: Name::Given(name) | Name::ApiKey(name),
                ..
            }) => {
                f.write_str(self.api_key_name().map_or("", |_| "key:"))?;
                name.split(char::is_control)
                    .try_for_each(|part| f.write_str(part))
            }
            Some(Known {
                name: Name::Fingerprint(kind),
                key,
                ..
            }) => {
                write!(f, "{kind}:{:08x}", key.fingerprint())
            }
        }
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Caller({self})")
    }
}

impl ClientId {
    /// One that no other client of this process has.
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl CallerKey {
    /// The key as bytes, to bind sealed state or a stored session to its owner.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Each part goes in with its length, so that no two lists of parts give one key.
    fn of(parts: &[&str]) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }

    fn fingerprint(&self) -> u32 {
        let [a, b, c, d, ..] = self.0;
        u32::from_be_bytes([a, b, c, d])
    }
}

impl fmt::Debug for CallerKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CallerKey({:08x})", self.fingerprint())
    }
}

/// The token in an `Authorization: Bearer` header.
pub fn bearer_token(header: &HeaderValue) -> Option<&str> {
    let (scheme, token) = header.to_str().ok()?.trim().split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| token.trim_start())
}
