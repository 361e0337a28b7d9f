//! The kinds of call that are measured, what each must answer, and the target for each.

use std::sync::LazyLock;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use testkit::Era;

use super::setup::Setup;
use crate::caller::{Caller, Reply};

const MIB: usize = 1 << 20;

/// A JSON string of 1 MiB: lines of prose, so with an escape every 70 bytes or so.
pub(super) static TEXT: LazyLock<String> = LazyLock::new(|| {
    let line = "Each call is routed by its name to exactly one owner, wherever that runs.\n";
    json!(line.repeat(MIB / (line.len() + 1))).to_string()
});

/// A JSON object of 1 MiB: rows of short strings, numbers and small arrays.
pub(super) static ROWS: LazyLock<String> = LazyLock::new(|| {
    let mut rows = String::new();
    for id in 0.. {
        let active = id % 2 == 0;
        let score = id % 97;
        rows += &format!(
            r#"{{"active":{active},"id":{id},"name":"row {id}","score":{score}.5,"tags":["a","b"]}},"#
        );
        if rows.len() >= MIB {
            break;
        }
    }
    format!(r#"{{"rows":[{}]}}"#, rows.trim_end_matches(','))
});

/// The upstream's tools. Each answers first with the number that it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tool {
    Echo,
    Text,
    Structured,
    /// Reports progress and then answers, as two events.
    Streamed,
    /// Answers after 100 ms.
    Slow,
}

/// How a proxy reaches the upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    Http,
    /// HTTP, to an upstream that knows only the legacy era.
    LegacyHttp,
    /// HTTP/1.1 over TLS.
    Https,
    /// TLS, to an upstream that offers HTTP/2. nginx does not take the offer.
    Http2,
    Stdio,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Workload {
    /// What `--only` calls it.
    pub(super) key: &'static str,
    pub(super) title: &'static str,
    pub(super) tool: Tool,
    pub(super) client: Era,
    pub(super) route: Route,
    pub(super) setup: Setup,
    /// The most CPU per call, as a multiple of nginx's.
    pub(super) target: Option<f64>,
}

pub(super) const SMALL: Workload = Workload {
    key: "small",
    title: "Small call",
    tool: Tool::Echo,
    client: Era::Modern,
    route: Route::Http,
    setup: Setup::Default,
    target: Some(1.5),
};

pub(super) const WORKLOADS: [Workload; 12] = [
    SMALL,
    Workload {
        key: "two-threads",
        title: "Small call, two threads",
        setup: Setup::TwoThreads,
        target: None,
        ..SMALL
    },
    Workload {
        key: "old-client",
        title: "Small call, 2025 client",
        client: Era::Legacy,
        ..SMALL
    },
    Workload {
        key: "old-upstream",
        title: "Small call, 2025 upstream",
        route: Route::LegacyHttp,
        ..SMALL
    },
    Workload {
        key: "tls",
        title: "Small call, TLS upstream",
        route: Route::Https,
        ..SMALL
    },
    Workload {
        key: "http2",
        title: "Small call, HTTP/2 upstream",
        route: Route::Http2,
        ..SMALL
    },
    Workload {
        key: "tls-client",
        title: "Small call, TLS client",
        setup: Setup::Tls,
        target: None,
        ..SMALL
    },
    Workload {
        key: "team",
        title: "Small call, a team's set-up",
        setup: Setup::Team,
        target: Some(2.0),
        ..SMALL
    },
    Workload {
        key: "stdio",
        title: "Small call, stdio upstream",
        route: Route::Stdio,
        target: Some(1.0),
        ..SMALL
    },
    Workload {
        key: "sse",
        title: "Small call with progress (SSE)",
        tool: Tool::Streamed,
        target: None,
        ..SMALL
    },
    Workload {
        key: "text",
        title: "1 MiB text",
        tool: Tool::Text,
        ..SMALL
    },
    Workload {
        key: "structured",
        title: "1 MiB structured",
        tool: Tool::Structured,
        target: Some(2.0),
        ..SMALL
    },
];

impl Tool {
    pub(super) const ALL: [Self; 5] = [
        Self::Echo,
        Self::Text,
        Self::Structured,
        Self::Streamed,
        Self::Slow,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Echo => "echo",
            Self::Text => "text",
            Self::Structured => "structured",
            Self::Streamed => "streamed",
            Self::Slow => "slow",
        }
    }

    /// Makes one call, and checks that the answer is whole and is this call's own.
    pub(super) async fn call(self, caller: &mut Caller) -> anyhow::Result<()> {
        let number = fastrand::u32(..);
        let arguments = format!(r#"{{"number":{number}}}"#);
        let reply = caller
            .call(self.name(), &arguments, self == Self::Streamed)
            .await?;
        self.check(&reply, number)
            .with_context(|| format!("{}: {reply}", self.name()))
    }

    fn check(self, reply: &Reply, number: u32) -> anyhow::Result<()> {
        let messages = reply.messages();
        ensure!(
            messages.len() == 1 + usize::from(self == Self::Streamed),
            "{} messages",
            messages.len()
        );
        let Answer { id, result } = serde_json::from_slice(messages[messages.len() - 1])?;
        let text = |index: usize| result.content.get(index).map(|block| block.text.get());
        ensure!(
            id == reply.id && text(0) == Some(&format!("\"{number}\"")),
            "not this call's answer"
        );
        ensure!(
            self != Self::Text || text(1) == Some(&TEXT),
            "the text changed"
        );
        ensure!(
            self != Self::Structured || result.structured.map(RawValue::get) == Some(&ROWS),
            "the rows changed"
        );
        Ok(())
    }
}

#[derive(Deserialize)]
struct Answer<'a> {
    id: u64,
    #[serde(borrow)]
    result: ToolResult<'a>,
}

#[derive(Deserialize)]
struct ToolResult<'a> {
    #[serde(borrow)]
    content: Vec<Block<'a>>,
    #[serde(borrow, rename = "structuredContent")]
    structured: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow)]
    text: &'a RawValue,
}
