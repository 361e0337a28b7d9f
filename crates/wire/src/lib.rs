#![doc = include_str!("../README.md")]

mod encode;
mod error;
pub mod extension;
pub mod header;
mod limit;
mod lines;
pub mod log;
mod message;
pub mod meta;
mod param_headers;
#[cfg(test)]
mod properties;
mod revision;
mod sse;

pub use error::RpcError;
pub use param_headers::ParamHeaders;
pub use revision::{Era, Revision};
pub use toolrail_json::{RawJson, RawObject as Object};

pub use encode::{Encoded, Framing};
pub use limit::Limit;
pub use lines::{Line, Lines};
pub use message::{Id, Incoming, Invalid, Message};
pub use sse::{SseEvent, SseItem, SseParser};
