//! One round of the measurements that compare toolrail with itself at two sizes.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};
use testkit::{Era, Sandbox};

use super::Bench;
use super::contender::{Contender, Running};
use super::load::{bounded, small_call_costs};
use super::report::{Sample, Target};
use super::setup::Setup;
use super::workload::Route;
use crate::caller::Caller;

/// The allowance for noise in "flat" and "in proportion".
const SLACK: f64 = 1.25;
const FLAT: Target = Target::Ratio(SLACK);
const TENFOLD: Target = Target::Ratio(10.0 * SLACK);

impl Bench {
    /// CPU per call, start-up and listing as the catalogue grows.
    pub(super) async fn catalogue(&mut self) -> anyhow::Result<()> {
        let toolrail = Contender::Toolrail {
            name: "toolrail",
            binary: self.binary.clone(),
        };
        let mut gateways = Vec::new();
        let mut upstreams = Vec::new();
        let mut startup = Vec::new();
        let mut listing = Vec::new();
        for size in [20, 2000, 20_000] {
            let upstream = self
                .upstreams
                .start(Route::Http, &["--tools", &size.to_string()]);
            let running = toolrail
                .start(&upstream, Era::Modern, Setup::Default)
                .await?;
            startup.push(running.startup);
            listing.push(
                bounded(
                    Duration::ZERO,
                    time_to_list(running.address.port, Era::Modern, size),
                )
                .await?,
            );
            gateways.push(running);
            upstreams.push(upstream);
        }
        let cpu = small_call_costs(&gateways, self.length).await?;
        self.compare(
            ("CPU per call: 20 and 20,000 tools", FLAT),
            [cpu[0], cpu[2]],
        );
        self.compare(
            ("Launch to first call: 2,000 and 20,000 tools", TENFOLD),
            [startup[1], startup[2]],
        );
        self.compare(
            ("`tools/list`: 2,000 and 20,000 tools", TENFOLD),
            [listing[1], listing[2]],
        );
        Ok(())
    }

    /// Start-up with providers that each take half a second, until all their tools are listed.
    pub(super) async fn providers(&mut self) -> anyhow::Result<()> {
        let command = self.upstreams.command(&["--stdio", "--start-delay", "500"]);
        let mut times = [Duration::ZERO; 2];
        for (count, time) in [1, 20].into_iter().zip(&mut times) {
            let mut clients = prefixed_clients(count - 1, |_| json!({"command": command}));
            clients["plain"] = json!({"command": command});
            let running = Running::toolrail(&self.binary, clients, Era::Modern).await?;
            *time = running.startup
                + bounded(
                    Duration::ZERO,
                    time_to_list(running.address.port, Era::Modern, count * 20),
                )
                .await?;
        }
        self.compare(
            ("Start-up: 1 and 20 providers that take 500 ms", FLAT),
            times,
        );
        Ok(())
    }

    /// `toolrail check`, which connects to nothing, as the config grows.
    pub(super) fn check(&mut self) -> anyhow::Result<()> {
        let mut times = [Duration::ZERO; 2];
        for (count, time) in [100, 1000].into_iter().zip(&mut times) {
            let folder = Sandbox::new(&self.binary);
            let clients = prefixed_clients(
                count,
                |index| json!({"url": format!("http://127.0.0.1:9001/{index}/mcp")}),
            );
            folder.config(&json!({"mcp_clients": clients}));
            let start = Instant::now();
            let output = folder.command(["check"]).to_command().output()?;
            *time = start.elapsed();
            ensure!(
                output.status.success(),
                "check: {}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        self.compare(("`toolrail check`: 100 and 1,000 clients", TENFOLD), times);
        Ok(())
    }

    fn compare(&mut self, row: (&str, Target), times: [Duration; 2]) {
        for (column, time) in ["Smaller", "Larger"].into_iter().zip(times) {
            self.report.add("Scaling", row, column, Sample::Time(time));
        }
    }
}

pub(super) fn prefixed_clients(count: usize, entry: impl Fn(usize) -> Value) -> Value {
    let clients = (0..count).map(|index| {
        let id = format!("c{index}");
        let mut client = entry(index);
        client["params"] = json!({"prefix": id});
        (id, client)
    });
    Map::from_iter(clients).into()
}

#[derive(Deserialize)]
struct Listed {
    result: Page,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<IgnoredAny>,
    next_cursor: Option<String>,
}

/// The time spent waiting for every page.
pub(super) async fn time_to_list(port: u16, era: Era, expected: usize) -> anyhow::Result<Duration> {
    let mut caller = Caller::connect(port, era).await?;
    let mut cursor = None;
    let mut listed = 0;
    let mut waited = Duration::ZERO;
    loop {
        let start = Instant::now();
        let reply = caller.list_tools(cursor.as_deref()).await?;
        waited += start.elapsed();
        let message = reply.messages().pop().unwrap_or_default();
        let Listed { result } =
            serde_json::from_slice(message).with_context(|| reply.to_string())?;
        listed += result.tools.len();
        cursor = result.next_cursor;
        if cursor.is_none() {
            ensure!(
                listed == expected,
                "{listed} tools were listed, of {expected}"
            );
            return Ok(waited);
        }
    }
}
