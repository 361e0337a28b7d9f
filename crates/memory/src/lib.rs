#![doc = include_str!("../README.md")]

mod budget;
mod machine;

pub use budget::{Budget, MESSAGES, Reservation, SMALL_MESSAGE_BYTES};
pub use machine::default_limit;
