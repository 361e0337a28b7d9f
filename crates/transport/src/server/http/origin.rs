//! Keeps web pages out, by `Host` and `Origin`, and lets in those that the routes allow.

use std::net::IpAddr;

use http::request::Parts;
use http::uri::Authority;
use http::{HeaderValue, StatusCode, header};

use super::Routes;
use super::response::{self, Refusal, Response};

/// Gives the `Origin` of a page that may read the reply.
pub(super) fn check(
    head: &Parts,
    local: Option<IpAddr>,
    routes: &dyn Routes,
    is_page: impl FnOnce() -> bool,
) -> Result<Option<HeaderValue>, Refusal> {
    let forbidden = |what: &str, value: &str, key: &str| {
        let reason = format!("the {what} {value:?} is not allowed; add it to gateway.{key}");
        Err(Refusal::new(StatusCode::FORBIDDEN, &reason))
    };
    let host = head.headers.get(header::HOST);
    // HTTP/2 has the host in its URI.
    let host = host.map_or(head.uri.authority().map(Authority::as_str), |host| {
        host.to_str().ok()
    });
    let host = host.unwrap_or_default();
    // DNS rebinding needs a name, so the socket's own address is safe. Health probes send that.
    if !is_local(host, local) && !routes.allows_host(host) {
        return forbidden("Host", host, "allowed_hosts");
    }
    let Some(value) = head.headers.get(header::ORIGIN) else {
        return Ok(None);
    };
    let origin = value.to_str().unwrap_or_default();
    if routes.allows_origin(origin) {
        return Ok(Some(value.clone()));
    }
    match origin.split_once("://") {
        Some((_, host)) if is_local(host, None) => Ok(None),
        _ if routes.is_own_origin(origin, host) && is_page() => Ok(None),
        _ => forbidden("Origin", origin, "allowed_origins"),
    }
}

pub(super) fn preflight(head: &Parts) -> Response {
    let mut response = response::empty(StatusCode::NO_CONTENT);
    let headers = response.headers_mut();
    let methods = HeaderValue::from_static("GET, POST, DELETE");
    headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, methods);
    if let Some(asked) = head.headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone());
    }
    response
}

pub(super) fn share(response: &mut Response, origin: HeaderValue) {
    let headers = response.headers_mut();
    let exposed = HeaderValue::from_static("mcp-session-id, www-authenticate");
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    headers.append(header::VARY, HeaderValue::from_static("origin"));
}

/// Whether `host`, with or without a port, is loopback or the address `own`.
fn is_local(host: &str, own: Option<IpAddr>) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|digit| digit.is_ascii_digit()) => name,
        _ => host,
    };
    // Much quicker than reading it as an address.
    if name == "127.0.0.1" {
        return true;
    }
    let address = name
        .strip_prefix('[')
        .and_then(|name| name.strip_suffix(']'));
    match address.unwrap_or(name).parse::<IpAddr>() {
        Ok(address) => address.is_loopback() || Some(address) == own,
        Err(_) => name.eq_ignore_ascii_case("localhost"),
    }
}
