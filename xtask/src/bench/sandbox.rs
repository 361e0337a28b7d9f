//! One round of the measurements that compare a confined server with the same one unconfined.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::Era;

use super::Bench;
use super::contender::Running;
use super::load::{Load, small_call_costs};
use super::report::{Sample, Target};
use super::workload::Tool;

const TABLE: &str = "Sandbox";
const STARTS_PER_ROUND: usize = 9;
const START_BUDGET: Target = Target::Added(Duration::from_millis(10));
/// What two runs of the same thing differ by.
const NOISE: Target = Target::Ratio(1.25);

impl Bench {
    pub(super) async fn sandbox(&mut self) -> anyhow::Result<()> {
        let command = self.upstreams.command(&["--stdio"]);
        // Granting the folder that holds the config makes the sandbox do all that it can.
        let grant = json!({"write": ["."], "network": ["example.com"]});
        let variants = [("Unconfined", json!(false)), ("Confined", grant)];
        let start = |sandbox: &Value| {
            let clients = json!({"upstream": {"command": command, "sandbox": sandbox}});
            Running::toolrail(&self.binary, clients, Era::Modern)
        };
        let mut add = |row, column, time| self.report.add(TABLE, row, column, Sample::Time(time));
        for (column, sandbox) in std::iter::repeat_n(&variants, STARTS_PER_ROUND).flatten() {
            let startup = start(sandbox).await?.startup;
            add(("Launch to first call", START_BUDGET), column, startup);
        }
        let gateways = [start(&variants[0].1).await?, start(&variants[1].1).await?];
        let costs = small_call_costs(&gateways, self.length).await?;
        for (((column, _), running), cpu) in variants.iter().zip(&gateways).zip(costs) {
            add(("CPU per call", NOISE), column, cpu);
            let mut one = Load::connect(running, Era::Modern, Tool::Echo, 1).await?;
            let times = one.run(self.length / 4).await?;
            add(
                ("p50 at one connection", NOISE),
                column,
                times[times.len() / 2],
            );
        }
        Ok(())
    }
}
