#![doc = include_str!("../README.md")]

mod raw;
mod scan;
mod string;
mod unique;
mod validate;

pub use raw::{RawJson, RawObject};
pub use scan::{MAX_DEPTH, ScanError, Scanner};
pub use string::{read_string, write_string};
