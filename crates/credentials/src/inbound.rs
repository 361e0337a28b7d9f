//! `gateway.auth` as a verifier, for every port that the runtime opens.

use std::sync::Arc;

use indexmap::IndexMap;
use toolrail_auth::{Error, Jwt, SingleSignOn, Verifier};
use toolrail_config_model::{self as config, ApiKey, GatewayAuth};

use super::at;

/// The inbound credentials in force.
#[derive(Clone, Debug)]
pub struct Authenticator {
    /// The settings that it was made from.
    pub auth: Option<GatewayAuth>,
    /// `None` lets everyone in. An error matters only once something listens.
    verifier: Result<Option<Arc<Verifier>>, String>,
}

impl Authenticator {
    /// Without `auth`, it lets in everyone on loopback.
    pub fn new(auth: Option<&GatewayAuth>) -> Self {
        let verifier = verifier(auth).map_err(|error| error.to_string());
        Self {
            auth: auth.cloned(),
            verifier: verifier.map(|verifier| verifier.map(Arc::new)),
        }
    }

    /// The one for `auth`. If that is unchanged, it keeps the issuer's keys that have been fetched.
    pub fn next(&self, auth: Option<&GatewayAuth>) -> Self {
        // One whose last key was withdrawn has as few credentials as `auth: none`, but is closed.
        let is_same = self.auth.as_ref() == auth && !auth.is_some_and(GatewayAuth::is_open);
        if is_same {
            self.clone()
        } else {
            Self::new(auth)
        }
    }

    /// The same with only these of its API keys, or `None` if that is no change. It stays closed
    /// even with no credential left.
    pub fn with_api_keys(&self, keys: IndexMap<String, ApiKey>) -> Option<Self> {
        let mut auth = self.auth.clone().filter(|auth| auth.api_keys != keys)?;
        auth.api_keys = keys;
        let verifier = Verifier::clone(self.verifier.as_ref().ok()?.as_ref()?).without_api_keys();
        let verifier = add_api_keys(verifier, &auth).map_err(|error| error.to_string());
        let verifier = verifier.map(|verifier| Some(Arc::new(verifier)));
        Some(Self {
            auth: Some(auth),
            verifier,
        })
    }

    /// What checks the callers of a port. `exposure` says how others can reach it, if they can.
    pub fn verifier(&self, exposure: Option<&str>) -> Result<Option<Arc<Verifier>>, String> {
        if let (Some(exposure), None) = (exposure, &self.auth) {
            return Err(format!(
                "serving {exposure} needs gateway.auth: give api_keys or jwt, or `auth: none` to \
                 let in everyone who can reach the port"
            ));
        }
        let mut keys = self.auth.iter().flat_map(|auth| &auth.api_keys);
        let short = keys.find(|(_, key)| key.key.expose().len() < MIN_KEY_LENGTH);
        if let (Some(exposure), Some((name, _))) = (exposure, short) {
            return Err(format!(
                "serving {exposure} needs API keys of {MIN_KEY_LENGTH} characters or more, and \
                 {name:?} is shorter; `openssl rand -hex 32` makes one"
            ));
        }
        self.verifier.clone()
    }
}

/// A shorter key could be guessed by whoever can reach the port.
const MIN_KEY_LENGTH: usize = 16;

/// The `exposure` of a port on any other address.
pub const OFF_LOOPBACK: &str = "on an address other than loopback";

/// What checks inbound credentials, unless everyone is let in.
pub(super) fn verifier(auth: Option<&GatewayAuth>) -> Result<Option<Verifier>, Error> {
    let Some(auth) = auth.filter(|auth| !auth.is_open()) else {
        return Ok(None);
    };
    let mut verifier = add_api_keys(Verifier::new(), auth)?;
    if let Some(settings) = &auth.jwt {
        verifier = verifier.jwt(jwt(settings).map_err(at("gateway.auth.jwt"))?);
    }
    Ok(Some(verifier))
}

fn add_api_keys(verifier: Verifier, auth: &GatewayAuth) -> Result<Verifier, Error> {
    let added = auth
        .api_keys
        .iter()
        .try_fold(verifier, |verifier, (name, key)| {
            let add = if key.hashed {
                Verifier::hashed_api_key
            } else {
                Verifier::api_key
            };
            let verifier = add(verifier, name, key.key.expose(), key.agents.clone())?;
            let mut verifier = verifier.key_expiry(name, key.expires);
            if let Some(id) = &key.id {
                verifier = verifier.key_id(name, id);
            }
            Ok(verifier.key_roles(name, key.groups.clone(), key.admin))
        });
    added.map_err(at("gateway.auth.api_keys"))
}

fn jwt(settings: &config::Jwt) -> Result<Jwt, Error> {
    let mut jwt = Jwt::new(&settings.issuer, settings.audiences.clone())?
        .require_scopes(settings.scopes.clone())
        .advertise_scopes(settings.advertised_scopes.clone());
    if !settings.algorithms.is_empty() {
        jwt = jwt.algorithms(&settings.algorithms)?;
    }
    if let Some(url) = &settings.jwks_url {
        jwt = jwt.jwks_url(url.expose().as_str())?;
    }
    if let Some(claim) = &settings.audience_claim {
        jwt = jwt.audience_claim(claim);
    }
    if let Some(claim) = &settings.agents_claim {
        jwt = jwt.agents_claim(claim);
    }
    jwt = settings.groups_claim.iter().fold(jwt, Jwt::groups_claim);
    Ok(settings.admin_group.iter().fold(jwt, Jwt::admin_group))
}

/// How browsers sign on at the JWTs' issuer, if a client is registered there.
pub fn single_sign_on(auth: Option<&GatewayAuth>) -> Result<Option<SingleSignOn>, Error> {
    let jwt = auth.and_then(|auth| auth.jwt.as_ref());
    let sign_on = jwt.and_then(|jwt| {
        let secret = jwt.client_secret.as_ref().map(config::Secret::expose);
        let scopes = if jwt.advertised_scopes.is_empty() {
            &jwt.scopes
        } else {
            &jwt.advertised_scopes
        };
        Some(SingleSignOn::new(
            &jwt.issuer,
            jwt.client_id.as_ref()?,
            secret,
            jwt.audiences.first()?,
            scopes,
        ))
    });
    sign_on.transpose().map_err(at("gateway.auth.jwt"))
}
