//! A client's request, split into what is about this hop and what is passed on.

use std::borrow::Cow;

use bytes::Bytes;
use toolrail_json::{RawJson, RawObject, ScanError, Scanner};

use super::sinks::Level;
use crate::wire::{Era, Id, Revision, RpcError, meta};

pub(super) struct Call {
    pub(super) id: Id,
    pub(super) method: Cow<'static, str>,
    pub(super) params: RawObject,
    pub(super) meta: RawObject,
    pub(super) progress_token: Option<RawJson>,
    version: Option<Cow<'static, str>>,
    capabilities: Option<RawJson>,
    log_level: Option<RawJson>,
}

/// What a client has said about itself: in each request, or once for a session.
#[derive(Clone, Debug)]
pub(super) struct ClientSettings {
    pub(super) revision: Revision,
    pub(super) capabilities: RawJson,
    pub(super) log_level: Option<Level>,
}

/// A session keeps its client's capabilities for as long as it lives.
const MAX_CAPABILITIES_BYTES: usize = 64 * 1024;

impl Call {
    pub(super) fn new(id: Id, method: Cow<'static, str>, mut params: RawObject) -> Self {
        let meta = params.remove("_meta");
        let mut call = Self {
            id,
            method,
            params,
            meta: RawObject::new(),
            progress_token: None,
            version: None,
            capabilities: None,
            log_level: None,
        };
        // Anything but an object reads as empty.
        let _ = meta.map(|meta| call.read_meta(&mut meta.scanner()));
        call
    }

    fn read_meta(&mut self, scanner: &mut Scanner<'_>) -> Result<(), ScanError> {
        let mut passed_on = Vec::new();
        let value = |scanner: &mut Scanner<'_>| scanner.value().map(RawJson::from_validated);
        scanner.members(|scanner, key| {
            match &*key {
                meta::CLIENT_INFO => _ = scanner.borrowed_value()?,
                meta::PROTOCOL_VERSION => {
                    self.version = match scanner.peek() {
                        Some(b'"') => Some(scanner.word()?),
                        _ => scanner.borrowed_value().map(|_| None)?,
                    }
                }
                meta::PROGRESS_TOKEN => {
                    self.progress_token = Some(value(scanner)?).filter(|token| !token.is_null())
                }
                meta::CLIENT_CAPABILITIES => self.capabilities = Some(value(scanner)?),
                meta::LOG_LEVEL => self.log_level = Some(value(scanner)?),
                _ => passed_on.push((key, value(scanner)?)),
            }
            Ok(())
        })?;
        if !passed_on.is_empty() {
            self.meta = RawObject::from_iter(passed_on);
        }
        Ok(())
    }

    /// The protocol version that the request states.
    pub(super) fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// Whether only a client without sessions would send this.
    pub(super) fn is_modern(&self) -> bool {
        matches!(&*self.method, "server/discover" | "subscriptions/listen")
            || self
                .version()
                .is_some_and(|version| legacy_revision(version).is_none())
    }

    /// The settings that a modern request must carry.
    pub(super) fn stated_settings(&self) -> Result<ClientSettings, RpcError> {
        let missing = |key| RpcError::invalid_params(format!("params._meta needs \"{key}\""));
        let version = self.version();
        let version = version.ok_or_else(|| missing(meta::PROTOCOL_VERSION))?;
        let revision = Revision::parse(version).filter(|known| known.era() == Era::Modern);
        let capabilities = self.capabilities.clone().filter(RawJson::is_object);
        Ok(ClientSettings {
            revision: revision.ok_or_else(|| unsupported_version(version))?,
            capabilities: capabilities.ok_or_else(|| missing(meta::CLIENT_CAPABILITIES))?,
            log_level: self
                .log_level
                .as_ref()
                .map(|level| Level::from_json(Some(level)))
                .transpose()?,
        })
    }

    /// The settings that this `initialize` settles.
    pub(super) fn negotiated_settings(&self) -> Result<ClientSettings, RpcError> {
        let Some(asked) = self.params.text("protocolVersion") else {
            return Err(RpcError::invalid_params(
                "initialize needs a protocolVersion",
            ));
        };
        let capabilities = self.params.get("capabilities").filter(|c| c.is_object());
        let capabilities = capabilities.map_or(&b"{}"[..], RawJson::as_bytes);
        if capabilities.len() > MAX_CAPABILITIES_BYTES {
            return Err(RpcError::invalid_params(format!(
                "the client's capabilities are longer than {MAX_CAPABILITIES_BYTES} bytes"
            )));
        }
        Ok(ClientSettings {
            revision: legacy_revision(&asked).unwrap_or(Revision::LATEST_LEGACY),
            capabilities: RawJson::from_validated(Bytes::copy_from_slice(capabilities)),
            // Legacy servers log without being asked, and legacy clients count on that.
            log_level: Some(Level::INFO),
        })
    }
}

impl ClientSettings {
    /// The settings of a legacy client that we have no handshake from.
    pub(super) fn assumed(revision: Option<Revision>) -> Self {
        Self {
            revision: revision.unwrap_or(Revision::V2025_03_26),
            capabilities: RawJson::from_static("{}"),
            log_level: None,
        }
    }
}

pub(super) fn legacy_revision(version: &str) -> Option<Revision> {
    Revision::parse(version).filter(|known| known.era() == Era::Legacy)
}

pub(super) fn unsupported_version(requested: &str) -> RpcError {
    let data = RawObject::new()
        .with("supported", Revision::all_as_json())
        .with("requested", requested);
    RpcError::new(
        RpcError::UNSUPPORTED_VERSION,
        "Unsupported protocol version",
    )
    .with_data(data)
}
