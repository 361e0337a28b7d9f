#![doc = include_str!("../README.md")]

mod error;
mod raw;
mod scan;
mod string;
mod unique;
mod validate;

pub use error::{MAX_DEPTH, ScanError};
pub use raw::{RawJson, RawObject};
pub use scan::Scanner;
pub use string::{read_string, write_string};
