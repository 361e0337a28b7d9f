#![doc = include_str!("../README.md")]

#[cfg(feature = "client")]
pub mod client;
#[cfg(feature = "server")]
pub mod server;

#[cfg(any(feature = "client", feature = "server"))]
mod boxed;
mod withdrawal;

pub use toolrail_auth as auth;
#[cfg(feature = "process")]
pub use toolrail_process as process;
pub use toolrail_wire as wire;
pub use withdrawal::Withdrawal;
