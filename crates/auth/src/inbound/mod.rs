//! Inbound authentication: turns a request's bearer token into a caller and the agents it may use.

mod access;
mod audience;
mod jwt;
mod keys;

use std::sync::Arc;
use std::time::SystemTime;

use http::HeaderValue;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

pub use access::{Access, Denial};
pub use jwt::Jwt;

use crate::Error;
use toolrail_caller::bearer_token;

/// Checks the bearer token of each inbound request. With nothing added it lets nobody in.
#[derive(Clone, Default)]
pub struct Verifier {
    /// By hash, so that comparing takes the same time whatever a guess's length.
    api_keys: Vec<([u8; 32], Access)>,
    jwt: Option<Arc<Jwt>>,
}

impl Verifier {
    /// A verifier that knows no credential yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Accepts `key` as the caller `name`, for the listed agents or, with `None`, for all.
    pub fn api_key(
        self,
        name: &str,
        key: &str,
        agents: Option<Vec<String>>,
    ) -> Result<Self, Error> {
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::setting(format!(
                "the API key {name:?} must be printable ASCII without spaces, and not empty"
            )));
        }
        self.hashed_api_key(name, &crate::store::sha256_hex(key), agents)
    }

    /// As [`api_key`](Self::api_key), for the key whose SHA-256 hash is these hexadecimal digits.
    pub fn hashed_api_key(
        mut self,
        name: &str,
        sha256: &str,
        agents: Option<Vec<String>>,
    ) -> Result<Self, Error> {
        let wrong = |what: &str| Error::setting(format!("the API key {name:?} {what}"));
        let mut hash = [0; 32];
        hex::decode_to_slice(sha256, &mut hash)
            .map_err(|_| wrong("has a `sha256` that is not 64 hexadecimal digits"))?;
        if let Some(duplicate) = self.find_key(&hash) {
            return Err(wrong(&format!(
                "has the same value as {}; give each its own",
                duplicate.caller()
            )));
        }
        self.api_keys.push((hash, Access::of_api_key(name, agents)));
        Ok(self)
    }

    /// Forgets every API key. It keeps the issuer's keys that it has fetched.
    #[must_use]
    pub fn without_api_keys(mut self) -> Self {
        self.api_keys.clear();
        self
    }

    /// Says which groups the holder of the API key `name` is in, and whether it is an admin.
    #[must_use]
    pub fn key_roles(mut self, name: &str, groups: Vec<String>, is_admin: bool) -> Self {
        for access in self.keys_named(name) {
            access.caller = access.caller.clone().with_groups(groups.clone());
            access.is_admin = is_admin;
        }
        self
    }

    /// Says when the API key `name` stops working.
    #[must_use]
    pub fn key_expiry(mut self, name: &str, time: Option<SystemTime>) -> Self {
        for access in self.keys_named(name) {
            access.expires_at = time;
        }
        self
    }

    /// Gives the holder of the API key `name` an [id](crate::Caller::with_id).
    #[must_use]
    pub fn key_id(mut self, name: &str, id: &str) -> Self {
        for access in self.keys_named(name) {
            access.caller = access.caller.clone().with_id(id);
        }
        self
    }

    /// Fetches the issuer's keys now, and not for the first token. `None` if it takes no tokens.
    pub async fn fetch_keys(&self) -> Option<Result<(), Error>> {
        Some(self.jwt.as_ref()?.fetch_keys().await)
    }

    /// Accepts the tokens that `jwt` describes.
    #[must_use]
    pub fn jwt(mut self, jwt: Jwt) -> Self {
        self.jwt = Some(Arc::new(jwt));
        self
    }

    /// Checks a request's `Authorization` header.
    pub async fn verify(&self, authorization: Option<&HeaderValue>) -> Result<Access, Denial> {
        let token = authorization
            .and_then(bearer_token)
            .ok_or_else(Denial::missing)?;
        let hash = Sha256::digest(token).into();
        if let Some(access) = self.find_key(&hash) {
            if access
                .expires_at
                .is_some_and(|time| time <= SystemTime::now())
            {
                return Err(Denial::invalid("the API key has expired"));
            }
            return Ok(access.clone());
        }
        let jwt = self.jwt.as_ref().ok_or_else(Denial::unknown)?;
        match jwt.cached_access(&hash) {
            Some(access) => Ok(access),
            // Boxed, so that the rare path does not swell the future of every request.
            None => Box::pin(jwt.verify(token, hash)).await,
        }
    }

    /// Whether a credential that was accepted earlier still grants `agent`. An issuer that cannot
    /// be reached has withdrawn nothing.
    pub async fn still_grants(
        &self,
        authorization: Option<&HeaderValue>,
        agent: Option<&str>,
    ) -> bool {
        match self.verify(authorization).await {
            Ok(access) => access.permit(agent).is_ok(),
            Err(denial) => denial.status() == http::StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    /// The RFC 9728 document for the endpoint at the URL `resource`, as JSON.
    pub fn resource_metadata(&self, resource: &str) -> String {
        let mut metadata =
            serde_json::json!({"resource": resource, "bearer_methods_supported": ["header"]});
        if let Some(jwt) = &self.jwt {
            jwt.describe(&mut metadata);
        }
        metadata.to_string()
    }

    fn keys_named(&mut self, name: &str) -> impl Iterator<Item = &mut Access> {
        let all = self.api_keys.iter_mut().map(|(_, access)| access);
        all.filter(move |access| access.caller.api_key_name() == Some(name))
    }

    fn find_key(&self, hash: &[u8; 32]) -> Option<&Access> {
        self.api_keys
            .iter()
            .find(|(known, _)| known.ct_eq(hash).into())
            .map(|(_, access)| access)
    }
}

impl std::fmt::Debug for Verifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Verifier")
            .field("api_keys", &self.api_keys.len())
            .field("jwt", &self.jwt)
            .finish()
    }
}
