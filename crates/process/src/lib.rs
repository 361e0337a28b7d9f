#![doc = include_str!("../README.md")]

mod backoff;
mod child;
mod confine;
mod environment;
mod error;
#[cfg_attr(unix, path = "group_unix.rs")]
#[cfg_attr(windows, path = "group_windows.rs")]
mod group;
#[cfg(unix)]
mod own_settings;
mod program;
mod secrets;
mod tail;
#[cfg(unix)]
mod watchdog;

pub use backoff::Backoff;
pub use child::{Child, Exit};
pub use confine::{Confine, Confined};
pub use environment::{is_about_network, is_passed_on};
pub use error::SpawnError;
#[cfg(unix)]
pub use own_settings::{allow_huge_pages_in_children, open_file_limit, raise_open_file_limit};
pub use program::Program;
pub use secrets::Secrets;
