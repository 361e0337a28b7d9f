//! The HTTP server for both transports: streamable HTTP at `/mcp`, and HTTP+SSE at `/sse`.

mod body;
mod challenge;
mod credential;
mod dispatch;
mod headers;
mod http2;
mod listener;
mod origin;
mod response;
mod routes;
mod service;
mod sessions;
mod sse;
mod store;
mod streamable;
mod tls;

pub use listener::Listener;
pub use routes::{Admission, Routes};
pub use service::{HttpService, ResponseBody, SessionCount};
pub use store::SessionStore;
pub use tls::Tls;
