//! Fixtures and real peers shared by the tests.
//!
//! | Need | Use |
//! |---|---|
//! | An upstream of any era, on any transport, with faults on demand | [`Fixture`] |
//! | Servers and clients that other people wrote | [`peers`], [`official`] |
//! | The `toolrail` binary in a clean folder | [`Sandbox`] |
//! | The transcripts of a Markdown page, as a test | [`Sandbox::page`] |
//! | Messages or HTTP requests spelt out by hand | [`Client`], [`http`] |
//! | Many callers, who check that nothing crosses between them | [`crowd`] |
//! | A script that drives Chromium | [`browser`] |
//! | A language model that follows a script | [`model`] |
//! | Any other program, piped or on a terminal | [`Cmd`] |
//!
//! Everything here blocks, and panics with what it saw once [`WAIT_TIMEOUT`] runs out. An async test that also
//! hosts the other end needs a multi-threaded runtime or `spawn_blocking`. Every listener is on loopback,
//! and every process stops when its handle is dropped.
#![expect(
    clippy::expect_used,
    clippy::panic,
    reason = "a panic is how a fixture fails its test"
)]

pub mod browser;
mod client;
mod command;
pub mod crowd;
mod fixture;
pub mod http;
mod install;
mod issuer;
pub mod model;
pub mod official;
mod page;
pub mod peers;
mod process;
mod pty;
mod sandbox;
mod site;
mod system;
mod transcript;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use client::Client;
pub use command::Cmd;
pub use fixture::Fixture;
pub use issuer::Issuer;
pub use nix::sys::signal::Signal;
pub use page::Page;
pub use process::{Output, Process, Server};
pub use pty::Terminal;
pub use sandbox::Sandbox;
pub use site::site;
pub use system::{
    allow_open_files, assert_gone, descendants, free_port, is_alive, open_files, peak_resident_kib,
    resident_kib, signal,
};

/// How long any one wait lasts before it fails the test.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(90);

/// The two families of MCP revisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    /// Stateless: 2026-07-28.
    Modern,
    /// Sessions that open with `initialize`: 2025-11-25 and earlier.
    Legacy,
}

impl Era {
    /// Both, for a matrix.
    pub const ALL: [Self; 2] = [Self::Modern, Self::Legacy];

    /// The word that a config file uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Modern => "modern",
            Self::Legacy => "legacy",
        }
    }

    /// The era's newest revision.
    pub fn revision(self) -> &'static str {
        match self {
            Self::Modern => "2026-07-28",
            Self::Legacy => "2025-11-25",
        }
    }
}

/// The three MCP transports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    /// Lines on a child's pipes.
    Stdio,
    /// Streamable HTTP.
    Http,
    /// HTTP+SSE, which only the legacy era has.
    Sse,
}

impl Transport {
    /// All three, for a matrix.
    pub const ALL: [Self; 3] = [Self::Stdio, Self::Http, Self::Sse];

    /// The word that a config file and `--transport` use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Http => "streamable-http",
            Self::Sse => "sse",
        }
    }
}

/// Every pairing of era and transport that exists.
pub const WIRES: [(Era, Transport); 5] = [
    (Era::Modern, Transport::Stdio),
    (Era::Modern, Transport::Http),
    (Era::Legacy, Transport::Stdio),
    (Era::Legacy, Transport::Http),
    (Era::Legacy, Transport::Sse),
];

/// The root of the checkout.
pub fn workspace() -> PathBuf {
    let mut ancestors = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    ancestors
        .nth(2)
        .expect("testkit is two folders down")
        .to_owned()
}

/// The absolute path of one of testkit's own files, such as `fixture/server.mjs`.
pub fn asset(relative: &str) -> String {
    format!("{}/{relative}", env!("CARGO_MANIFEST_DIR"))
}

/// Polls `probe` until it gives a value. For conditions that announce themselves in no other way.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(WAIT_TIMEOUT, probe) {
        Some(value) => value,
        None => panic!("gave up after {WAIT_TIMEOUT:?} waiting for {what}"),
    }
}

/// Like [`eventually`], but gives up quietly after `limit`.
pub fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let value = probe();
        if value.is_some() || start.elapsed() > limit {
            return value;
        }
        let pause = start.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
}
