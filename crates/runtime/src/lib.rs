#![doc = include_str!("../README.md")]

#[cfg(feature = "agent")]
pub mod agent;
#[cfg(feature = "gateway")]
pub mod gateway;
pub mod managed;
pub mod run;
pub mod search;

mod builder;
mod error;
#[cfg(any(feature = "agent", feature = "gateway"))]
mod front;
mod lender;
mod providers;
mod reloader;
mod review;
mod rules;
mod runtime;
mod sandbox;
mod status;
mod system;
mod view;

pub use builder::RuntimeBuilder;
pub use credentials::Login;
pub use error::{Error, ErrorKind};
pub use lender::Lender;
pub use reloader::Reloader;
pub use runtime::Runtime;
pub use status::ProviderStatus;
pub use system::points_at;
pub use toolrail_auth as auth;
pub use toolrail_config as config;
use toolrail_credentials as credentials;
use toolrail_local as local;
pub use toolrail_local::PYTHON_VARIABLES;
pub use toolrail_lock as lock;
pub use toolrail_policy as policy;
pub use toolrail_registry as registry;
pub use toolrail_registry::{Event, ProviderState};
pub use toolrail_transport::client::Direction;
#[cfg(unix)]
pub use toolrail_transport::process::{allow_huge_pages_in_children, raise_open_file_limit};
pub use view::View;
