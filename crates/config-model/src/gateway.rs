//! Settings of `serve`: who may call, where sessions live, and what is recorded.

use std::path::PathBuf;
use std::time::SystemTime;

use indexmap::IndexMap;

use super::{Endpoint, Origin, Policy, Secret};

/// The `gateway` section.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Gateway {
    /// `Host` values that are accepted besides loopback.
    pub allowed_hosts: Vec<String>,
    /// `Origin` values that are accepted besides loopback.
    pub allowed_origins: Vec<String>,
    /// The URL by which clients reach the gateway, for protected-resource metadata.
    pub public_url: Option<Endpoint>,
    /// Who may call. Unset is allowed only on loopback.
    pub auth: Option<GatewayAuth>,
    /// A Redis or Valkey URL; unset keeps sessions in memory.
    pub sessions: Option<Endpoint>,
    /// Seals the state that clients carry between replicas; at least 32 bytes. Unset means random.
    pub sealing_key: Option<Secret>,
    /// The audit log.
    pub audit: Option<Audit>,
    /// Whether the daemon's history has the arguments of calls.
    pub activity_arguments: bool,
    /// The certificate that the listener speaks TLS with.
    pub tls: Option<Tls>,
}

/// The PEM files of a certificate.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tls {
    /// The certificate, and then its chain.
    pub cert: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

/// The credentials that the gateway accepts.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct GatewayAuth {
    /// API keys, by the name of their holder.
    pub api_keys: IndexMap<String, ApiKey>,
    /// JSON Web Tokens.
    pub jwt: Option<Jwt>,
}

impl GatewayAuth {
    /// Whether any credential opens the admin API.
    pub fn has_admins(&self) -> bool {
        self.api_keys.values().any(|key| key.admin)
            || self
                .jwt
                .as_ref()
                .is_some_and(|jwt| jwt.admin_group.is_some())
    }

    /// Whether the file says `auth: none`, which is the only way to have no credentials here.
    pub fn is_open(&self) -> bool {
        self.api_keys.is_empty() && self.jwt.is_none()
    }

    /// Those of its API keys that `other` has too, each granting only what it grants in both.
    pub fn api_keys_also_in(&self, other: &Self) -> IndexMap<String, ApiKey> {
        let narrow = |(name, key): (&String, &ApiKey)| {
            let theirs = other.api_keys.get(name).filter(|theirs| {
                (&theirs.key, theirs.hashed, &theirs.id) == (&key.key, key.hashed, &key.id)
            })?;
            let mut key = key.clone();
            key.admin &= theirs.admin;
            key.expires = key.expires.into_iter().chain(theirs.expires).min();
            if let Some(theirs) = &theirs.agents {
                let agents = key.agents.get_or_insert_with(|| theirs.clone());
                let grants_some = !agents.is_empty();
                agents.retain(|agent| theirs.contains(agent));
                // With an empty list it would become a scraper's key, which it was not.
                if agents.is_empty() && grants_some {
                    return None;
                }
            }
            Some((name.clone(), key))
        };
        self.api_keys.iter().filter_map(narrow).collect()
    }
}

/// An API key.
#[derive(Debug, Clone, PartialEq)]
pub struct ApiKey {
    /// Where it was declared.
    pub origin: Origin,
    /// The bearer token; never empty.
    pub key: Secret,
    /// Whether `key` is only the token's SHA-256 hash, in hexadecimal digits.
    pub hashed: bool,
    /// Tells its holder from others who have had its name.
    pub id: Option<String>,
    /// The agents that it grants; unset grants all.
    pub agents: Option<Vec<String>>,
    /// The groups that its holder is in.
    pub groups: Vec<String>,
    /// Whether it opens the admin API.
    pub admin: bool,
    /// When it stops working.
    pub expires: Option<SystemTime>,
    /// Further rules for its holder.
    pub policy: Option<Policy>,
}

/// The JSON Web Tokens that are accepted.
#[derive(Debug, Clone, PartialEq)]
pub struct Jwt {
    /// The required `iss`.
    pub issuer: String,
    /// The accepted values of `aud`; never empty.
    pub audiences: Vec<String>,
    /// The claim that holds the audience; unset means `aud`.
    pub audience_claim: Option<String>,
    /// Where the issuer's keys are; unset means that it is discovered from the issuer.
    pub jwks_url: Option<Endpoint>,
    /// The scopes that a token must all have.
    pub scopes: Vec<String>,
    /// The scopes that clients are told to ask for; empty means `scopes`.
    pub advertised_scopes: Vec<String>,
    /// The accepted algorithms, all asymmetric; empty means the verifier's default.
    pub algorithms: Vec<String>,
    /// The claim that lists the agents granted; unset grants all.
    pub agents_claim: Option<String>,
    /// The claim that lists the caller's groups; unset means `groups`.
    pub groups_claim: Option<String>,
    /// The group whose members may use the admin API.
    pub admin_group: Option<String>,
    /// The client at the issuer through which people sign on to the gateway's own pages.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Secret>,
}

/// The audit log: one JSON line for each call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Audit {
    /// The file to append to.
    pub path: PathBuf,
    /// Whether lines include the call's arguments.
    pub arguments: bool,
    /// Whether calls go on while lines cannot be written.
    pub continue_on_error: bool,
}
