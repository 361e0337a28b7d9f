//! Reads the message in a `POST`, within the limits on size, memory and time.

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use futures_util::future::poll_immediate;
use http::{HeaderMap, StatusCode, header};
use http_body::Body;
use http_body_util::BodyExt;
use tokio::time::Instant;
use toolrail_auth::CallerKey;
use toolrail_memory::{MESSAGES, Reservation, SMALL_MESSAGE_BYTES};

use super::headers::is_media_type;
use super::response::Refusal;
use crate::server::options::{Options, Server, too_long};
use crate::wire::{Incoming, Limit};

pub(super) trait RequestBody:
    Body<Data: Send, Error: Send> + Send + Unpin + 'static
{
}

impl<B: Body<Data: Send, Error: Send> + Send + Unpin + 'static> RequestBody for B {}

/// A body gets one more second for each so many bytes, so that it cannot trickle in for ever.
const MIN_BYTES_PER_SECOND: u64 = 16 << 10;
/// How long an oversized body is read and thrown away, so that its sender gets to see the refusal.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);
/// The most that is allocated on the word of `Content-Length` alone.
const TRUSTED_LENGTH: usize = 4 << 20;

/// `sender` says whose share of the memory budget a large body takes.
pub(super) async fn read(
    server: &Server,
    headers: &HeaderMap,
    mut body: impl RequestBody,
    sender: impl FnOnce() -> CallerKey,
) -> Result<Incoming, Refusal> {
    let media_type = headers
        .get(header::CONTENT_TYPE)
        .map(|value| value.as_bytes());
    let media_type = media_type.and_then(|value| value.split(|&byte| byte == b';').next());
    if !media_type.is_some_and(|name| is_media_type(name.trim_ascii(), "application/json")) {
        let reason = "Content-Type must be application/json";
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason));
    }
    let options = &server.options;
    let reservation = match body.size_hint().upper() {
        Some(length) if length <= SMALL_MESSAGE_BYTES as u64 => Reservation::default(),
        _ => MESSAGES.reserve_for(sender()),
    };
    let limit = match collect(&mut body, options.max_message_bytes, options, reservation).await? {
        Ok(text) => return Ok(Incoming::parse(&text)),
        Err(limit) => limit,
    };
    server.spawn(async move {
        let discard = async { while let Some(Ok(_)) = body.frame().await {} };
        let _ = tokio::time::timeout(DISCARD_TIMEOUT, discard).await;
    });
    Err(Refusal {
        status: match limit {
            Limit::Length(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Limit::Memory => StatusCode::SERVICE_UNAVAILABLE,
        },
        id: None,
        error: too_long(limit),
    })
}

/// Gives a limit as soon as the body is known to pass it.
pub(super) async fn collect(
    body: &mut impl RequestBody,
    max: usize,
    options: &Options,
    mut reservation: Reservation,
) -> Result<Result<Bytes, Limit>, Refusal> {
    let stated = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if stated > max {
        return Ok(Err(Limit::Length(max)));
    }
    let mut text = BytesMut::new();
    let began = Instant::now();
    let mut timeout = options.request_timeout;
    while let Some(chunk) = next_chunk(body, timeout).await? {
        let length = text.len() + chunk.len();
        // For what has arrived, since a stated length costs the sender nothing.
        if let Err(limit) = Limit::admit(length, max, &mut reservation).await {
            return Ok(Err(limit));
        }
        if text.is_empty() {
            if body.is_end_stream() {
                return Ok(Ok(reservation.attach(chunk)));
            }
            text.reserve(stated.min(TRUSTED_LENGTH));
        }
        text.extend_from_slice(&chunk);
        let earned = Duration::from_secs(length as u64 / MIN_BYTES_PER_SECOND);
        let behind = began.elapsed().saturating_sub(earned);
        timeout = options.request_timeout.saturating_sub(behind);
    }
    Ok(Ok(reservation.attach(text.freeze())))
}

async fn next_chunk(
    body: &mut impl RequestBody,
    timeout: Duration,
) -> Result<Option<Bytes>, Refusal> {
    // A small body comes with its head, and needs no timer.
    let frame = match poll_immediate(body.frame()).await {
        Some(frame) => Ok(frame),
        None => tokio::time::timeout(timeout, body.frame()).await,
    };
    match frame {
        Ok(None) => Ok(None),
        Ok(Some(Ok(frame))) => {
            let data = frame
                .into_data()
                .map(|mut data| data.copy_to_bytes(data.remaining()));
            Ok(Some(data.unwrap_or_default()))
        }
        Ok(Some(Err(_))) => Err(Refusal::new(StatusCode::BAD_REQUEST, "the body broke off")),
        Err(_) => Err(Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "the body arrived too slowly (limits.request_timeout)",
        )),
    }
}
