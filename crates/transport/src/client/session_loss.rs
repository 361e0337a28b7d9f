//! Tells a server that has forgotten us from a tool whose own error only sounds like that.
//!
//! The specification's sign is a 404. Real servers also use 400, 401, 500, 503 and even 200, and
//! only their text says why. A tool's error can hold the same words, so a request that changes nothing is tried next:
//! if it is refused in the same way, the fault is the session's.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::timeout;
use toolrail_json::RawObject;

use super::exchange::Exchange;
use super::peer::Peer;
use super::{Error, Request};
use crate::wire::{Era, RpcError};

/// A server refuses an unknown session before it does any work, so this can be short.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// How much of an answer is searched.
const MAX_TEXT: usize = 2048;

/// Whether an answer speaks of the session or the handshake.
pub(super) fn is_hinted(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(&text[..text.len().min(MAX_TEXT)]).to_lowercase();
    ["session", "initializ", "protocol version"]
        .iter()
        .any(|words| text.contains(words))
}

pub(super) fn is_hinted_by(rpc: &RpcError) -> bool {
    matches!(
        rpc.code(),
        RpcError::HEADER_MISMATCH | RpcError::UNSUPPORTED_VERSION
    ) || is_hinted(rpc.message().as_bytes())
}

/// Retires `peer` if `error` turns out to be about its session. The error says so,
/// which allows the request to be sent again, only if its status also says that it did not run.
pub(super) async fn check(peer: &Arc<Peer>, error: Error) -> Error {
    let Some(era) = peer.era().filter(|_| error.hints_at_session()) else {
        return error;
    };
    if error.status() == Some(429) || !is_lost(peer, era, &error).boxed().await {
        return error;
    }
    let message = format!("the server no longer knows us: {}", error.message());
    let lost = Error::session_lost(message).with_delivery(error.delivery());
    peer.retire(&lost);
    match error.status() {
        Some(400..=499) => lost,
        _ => error,
    }
}

async fn is_lost(peer: &Arc<Peer>, era: Era, error: &Error) -> bool {
    // Not `ping`, which servers answer without a handshake.
    let probe = Request::new("tools/list", RawObject::new()).with_context(peer.context());
    match timeout(PROBE_TIMEOUT, Exchange::run(peer, probe, era)).await {
        Ok(Err(again)) if again.is_session_lost() => true,
        Ok(Err(again)) => {
            again.hints_at_session()
                && (again.status(), again.code()) == (error.status(), error.code())
        }
        _ => false,
    }
}
