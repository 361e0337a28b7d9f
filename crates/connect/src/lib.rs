#![doc = include_str!("../README.md")]

mod bridge;
mod check;
mod config_file;
mod connect;
mod disconnect;
mod error;
mod folders;
mod grant;
mod import;
mod merge;
mod new_server;
mod record;
mod secrets;
mod servers;
mod template;

pub use check::{Finding, check_editors};
pub use config_file::ConfigFile;
pub use connect::{FilePlan, Plan};
pub use disconnect::{Disconnected, Restored, disconnect};
pub use error::Error;
pub use new_server::NewServer;
pub use servers::ServerPlan;
pub use toolrail_editors::{APPS, App};
