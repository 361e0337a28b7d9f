#![doc = include_str!("../README.md")]

mod batch;
mod stream;
#[cfg(test)]
mod tests;
mod wakes;
mod writer;

pub use stream::BatchedStream;
pub use wakes::{QuietBody, filtered};
