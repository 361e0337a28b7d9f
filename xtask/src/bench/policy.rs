//! What a policy adds to a small call.

use serde_json::{Value, json};
use testkit::Era;

use super::Bench;
use super::contender::Running;
use super::load::small_call_costs;
use super::report::{Sample, Target};
use super::workload::Route;

const RULES: usize = 100;

impl Bench {
    /// Each row's gateway is measured beside one with no policy.
    pub(super) async fn policy(&mut self) -> anyhow::Result<()> {
        let upstream = self.upstreams.start(Route::Http, &[]);
        let rows = [
            ("100 rules, of which 3 match", Target::Ratio(1.2), "echo"),
            ("100 rules, of which none matches", Target::None, "slow"),
        ];
        for (row, target, tool) in rows {
            let plain = json!({"mcp_clients": {"upstream": {"url": upstream.url()}}});
            let mut guarded = plain.clone();
            guarded["policy"] = json!({"rules": rules(tool, RULES)});
            let mut gateways = Vec::new();
            for config in [plain, guarded] {
                gateways.push(Running::with_config(&self.binary, &config, Era::Modern).await?);
            }
            let costs = small_call_costs(&gateways, self.length).await?;
            for (column, cpu) in ["no policy", "policy"].into_iter().zip(costs) {
                self.report.add(
                    "CPU per small call",
                    (row, target),
                    column,
                    Sample::Time(cpu),
                );
            }
        }
        Ok(())
    }
}

/// Two conditions on the arguments and a rate for `tool`, among rules for another tool.
pub(super) fn rules(tool: &str, count: usize) -> Vec<Value> {
    let mut rules = vec![
        json!({"tools": tool, "when": "args.number < 0", "action": "deny"}),
        json!({"tools": tool, "when": "args.number == 4294967296", "action": "ask"}),
        json!({"tools": tool, "rate": "1000000/second"}),
    ];
    let other = |number| json!({"tools": "text", "when": format!("args.number == {number}"), "action": "deny"});
    rules.extend((rules.len()..count).map(other));
    rules
}
