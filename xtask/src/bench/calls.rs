//! One round of the measurements that compare contenders.

use std::time::{Duration, Instant};

use anyhow::Context;
use testkit::Era;

use super::contender::Contender;
use super::load::{self, Load};
use super::report::{Sample, Target};
use super::setup::Setup;
use super::upstream::SLOW;
use super::workload::{Route, SMALL, Tool, WORKLOADS, Workload};
use super::{Bench, CONNECTIONS};

pub(super) const CPU: &str = "CPU per call";
const THREADS: &str = "CPU per small call by threads";
const PROCESS: &str = "Process";

/// Half of a delayed acknowledgement's 40 ms: a stall shows in the median long before this.
const STALL: Duration = Duration::from_millis(20);

impl Bench {
    /// Cost and throughput at 32 connections, then latency at one. Each contender starts afresh.
    pub(super) async fn workload(&mut self, workload: &Workload) -> anyhow::Result<()> {
        let upstream = self.upstreams.start(workload.route, &[]);
        let mut entrants = Vec::new();
        for contender in &self.contenders {
            if let Some(era) = contender.era_for(workload) {
                let running = contender.start(&upstream, era, workload.setup).await?;
                entrants.push((contender.name(), era, running));
            }
        }
        let mut loads = Vec::new();
        for (_, era, running) in &entrants {
            loads.push(Load::connect(running, *era, workload.tool, CONNECTIONS).await?);
        }
        let costs = load::costs(&mut loads, self.length).await?;
        let resident = Vec::from_iter(entrants.iter().map(|(.., running)| running.resident_mib()));

        for (((name, era, running), cost), resident) in entrants.iter().zip(costs).zip(resident) {
            let mut one = Load::connect(running, *era, workload.tool, 1).await?;
            let times = one.run(self.length / 4).await?;
            let mut add = |table, target, sample| {
                self.report
                    .add(table, (workload.title, target), name, sample)
            };
            let percentile = |percent: usize| Sample::Time(times[times.len() * percent / 100]);
            let no_stall = if workload.tool == Tool::Streamed {
                Target::Value(Sample::Time(STALL))
            } else {
                Target::None
            };
            add(
                CPU,
                workload.target.map_or(Target::None, Target::Ratio),
                Sample::Time(cost.cpu_per_call),
            );
            add(
                "Calls per second",
                Target::None,
                Sample::Rate(cost.calls_per_second),
            );
            add("p50 at one connection", no_stall, percentile(50));
            add("p99 at one connection", Target::None, percentile(99));
            let memory = if workload.key == SMALL.key {
                Target::Value(Sample::Mib(16.0))
            } else {
                Target::None
            };
            add("Resident after the load", memory, Sample::Mib(resident));
        }
        Ok(())
    }

    /// What a second thread, or nginx's second worker, adds to a small call.
    pub(super) async fn threads(&mut self) -> anyhow::Result<()> {
        let upstream = self.upstreams.start(Route::Http, &[]);
        for contender in self.contenders.iter().filter(|it| it.is_native()) {
            let mut running = Vec::new();
            for setup in [Setup::Default, Setup::TwoThreads] {
                running.push(contender.start(&upstream, Era::Modern, setup).await?);
            }
            let costs = load::small_call_costs(&running, self.length).await?;
            let target = match contender {
                Contender::Toolrail { .. } => Target::Ratio(1.1),
                _ => Target::None,
            };
            for (column, cpu) in ["One thread", "Two threads"].into_iter().zip(costs) {
                let row = (contender.name(), target);
                self.report.add(THREADS, row, column, Sample::Time(cpu));
            }
        }
        Ok(())
    }

    /// Launch to first answered call. It is brief and noisy, so each round takes several samples.
    pub(super) async fn startup(&mut self) -> anyhow::Result<()> {
        let stdio = WORKLOADS
            .iter()
            .find(|workload| workload.route == Route::Stdio)
            .context("a stdio workload")?;
        let rows = [
            (&SMALL, ("Launch to first call", Target::Ratio(3.0))),
            (
                stdio,
                ("Launch to first call, stdio upstream", Target::None),
            ),
        ];
        for (workload, row) in rows {
            let upstream = self.upstreams.start(workload.route, &[]);
            for contender in std::iter::repeat_n(&self.contenders, 3).flatten() {
                if let Some(era) = contender.era_for(workload) {
                    let running = contender.start(&upstream, era, Setup::Default).await?;
                    self.report.add(
                        PROCESS,
                        row,
                        contender.name(),
                        Sample::Time(running.startup),
                    );
                }
            }
        }
        Ok(())
    }

    /// Many slow calls at once, through a proxy that has yet to open its upstream connections.
    pub(super) async fn burst(&mut self) -> anyhow::Result<()> {
        let upstream = self.upstreams.start(Route::Http, &[]);
        for contender in self.contenders.iter().filter(|it| it.is_native()) {
            let running = contender
                .start(&upstream, Era::Modern, Setup::Default)
                .await?;
            let mut load = Load::connect(&running, Era::Modern, Tool::Slow, 512).await?;
            let start = Instant::now();
            load.run(Duration::ZERO).await?;
            let row = (
                "512 calls at once to a 100 ms tool",
                Target::Value(Sample::Time(SLOW * 2)),
            );
            self.report.add(
                PROCESS,
                row,
                contender.name(),
                Sample::Time(start.elapsed()),
            );
        }
        Ok(())
    }
}
