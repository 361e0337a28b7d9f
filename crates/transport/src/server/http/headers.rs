//! Reads a request's protocol headers, and checks them against its body.

use http::{HeaderMap, HeaderName, HeaderValue, header::ACCEPT};

use crate::server::call::{Call, ClientSettings, legacy_revision, unsupported_version};
use crate::wire::{Revision, RpcError, header};

/// What the headers say of the client's era.
pub(super) enum Claim {
    /// With its revision, if they name one.
    Legacy(Option<Revision>),
    /// Also for a revision that we do not know.
    Modern,
}

pub(super) fn claim(headers: &HeaderMap) -> Claim {
    match version(headers).map(legacy_revision) {
        Some(None) => Claim::Modern,
        named => Claim::Legacy(named.flatten()),
    }
}

/// The revision in the headers, if they name one.
pub(super) fn revision(headers: &HeaderMap) -> Result<Option<Revision>, RpcError> {
    let parse = |version| Revision::parse(version).ok_or_else(|| unsupported_version(version));
    version(headers).map(parse).transpose()
}

/// The settings of a modern request, once its headers are seen to mirror its body.
pub(super) fn modern_settings(
    headers: &HeaderMap,
    call: &Call,
) -> Result<ClientSettings, RpcError> {
    match call.version() {
        Some(version) => mirrors(headers, header::PROTOCOL_VERSION, version)?,
        None => drop(revision(headers)?),
    }
    let settings = call.stated_settings()?;
    mirrors(headers, header::METHOD, &call.method)?;
    if let Some(name) = header::name_member(&call.method).and_then(|key| call.params.text(key)) {
        mirrors(headers, header::NAME, &name)?;
    }
    Ok(settings)
}

/// Which of JSON and an event stream the client can read. One that names neither gets JSON.
pub(super) fn accepted(headers: &HeaderMap) -> (bool, bool) {
    let usual = |value: &HeaderValue| value == "application/json, text/event-stream";
    if headers.get(ACCEPT).is_some_and(usual) {
        return (true, true);
    }
    let mut json = false;
    let mut stream = false;
    let ranges = headers.get_all(ACCEPT).iter();
    let ranges =
        ranges.flat_map(|value| value.as_bytes().split(|byte| matches!(byte, b',' | b';')));
    for range in ranges.map(<[u8]>::trim_ascii) {
        json |= range == b"*/*" || is_media_type(range, "application/json");
        stream |= range == b"*/*" || is_media_type(range, "text/event-stream");
    }
    (json || !stream, stream)
}

/// Nearly every client writes lower case, which is much quicker to compare.
pub(super) fn is_media_type(sent: &[u8], expected: &str) -> bool {
    sent == expected.as_bytes() || sent.eq_ignore_ascii_case(expected.as_bytes())
}

pub(super) fn session_id(headers: &HeaderMap) -> Option<&str> {
    Some(
        headers
            .get(header::SESSION_ID)?
            .to_str()
            .unwrap_or_default(),
    )
}

fn version(headers: &HeaderMap) -> Option<&str> {
    Some(
        headers
            .get(header::PROTOCOL_VERSION)?
            .to_str()
            .unwrap_or_default(),
    )
}

fn mirrors(headers: &HeaderMap, name: HeaderName, body: &str) -> Result<(), RpcError> {
    let mut values = headers.get_all(&name).iter();
    let fault = match (values.next(), values.next()) {
        (None, _) => "is missing",
        (_, Some(_)) => "is repeated",
        // Only the name can hold text that needs encoding.
        (Some(value), None) if name != header::NAME && value == body => return Ok(()),
        (Some(value), None)
            if name == header::NAME && header::decode(value).is_some_and(|sent| sent == body) =>
        {
            return Ok(());
        }
        _ => "does not match the body",
    };
    let message = format!("Header mismatch: {name} {fault}");
    Err(RpcError::new(RpcError::HEADER_MISMATCH, message))
}
