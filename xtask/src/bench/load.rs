//! Generates load on a running contender, checking every reply.

use std::time::{Duration, Instant};

use anyhow::Context;
use testkit::{Era, WAIT_TIMEOUT};
use tokio::task::JoinSet;

use super::CONNECTIONS;
use super::contender::Running;
use super::workload::Tool;
use crate::caller::Caller;

/// How many turns each contender's load is split into.
const TURNS: u32 = 10;

/// A contender, and open connections to it.
pub(super) struct Load<'a> {
    running: &'a Running,
    callers: Vec<Caller>,
    tool: Tool,
}

#[derive(Debug)]
pub(super) struct Cost {
    pub(super) cpu_per_call: Duration,
    pub(super) calls_per_second: f64,
}

impl<'a> Load<'a> {
    pub(super) async fn connect(
        running: &'a Running,
        era: Era,
        tool: Tool,
        connections: usize,
    ) -> anyhow::Result<Self> {
        let mut callers = Vec::new();
        for _ in 0..connections {
            callers.push(bounded(Duration::ZERO, Caller::connect_to(&running.address, era)).await?);
        }
        Ok(Self {
            running,
            callers,
            tool,
        })
    }

    /// Each connection calls once, and again until `length` has passed. Gives every call's time, sorted.
    pub(super) async fn run(&mut self, length: Duration) -> anyhow::Result<Vec<Duration>> {
        let tool = self.tool;
        let end = Instant::now() + length;
        let mut tasks = JoinSet::from_iter(self.callers.drain(..).map(|mut caller| {
            bounded(length, async move {
                let mut times = Vec::new();
                while times.is_empty() || Instant::now() < end {
                    let start = Instant::now();
                    tool.call(&mut caller).await?;
                    times.push(start.elapsed());
                }
                Ok((caller, times))
            })
        }));
        let mut all = Vec::new();
        while let Some(finished) = tasks.join_next().await {
            let (caller, times) =
                finished?.with_context(|| format!("calling {}", self.running.name))?;
            self.callers.push(caller);
            all.extend(times);
        }
        all.sort_unstable();
        Ok(all)
    }
}

/// Warms each load up, then keeps its connections busy for `length`. They take short turns, since a
/// shared machine's speed changes from second to second and must be the same for all.
pub(super) async fn costs(loads: &mut [Load<'_>], length: Duration) -> anyhow::Result<Vec<Cost>> {
    let mut totals = Vec::new();
    for load in &mut *loads {
        load.run(length / 4).await?;
        totals.push((load.running.cpu()?, 0, Duration::ZERO));
    }
    for _ in 0..TURNS {
        for (load, (_, calls, time)) in loads.iter_mut().zip(&mut totals) {
            let start = Instant::now();
            *calls += u32::try_from(load.run(length / TURNS).await?.len())?;
            *time += start.elapsed();
        }
    }
    let cost = |(load, (cpu_before, calls, time)): (&Load<'_>, (Duration, u32, Duration))| {
        Ok(Cost {
            calls_per_second: f64::from(calls) / time.as_secs_f64(),
            cpu_per_call: (load.running.cpu()? - cpu_before) / calls,
        })
    };
    loads.iter().zip(totals).map(cost).collect()
}

/// The CPU per small call of each of these gateways, in their order.
pub(super) async fn small_call_costs(
    gateways: &[Running],
    length: Duration,
) -> anyhow::Result<Vec<Duration>> {
    let mut loads = Vec::new();
    for running in gateways {
        loads.push(Load::connect(running, Era::Modern, Tool::Echo, CONNECTIONS).await?);
    }
    let costs = costs(&mut loads, length).await?;
    Ok(costs.iter().map(|cost| cost.cpu_per_call).collect())
}

/// Fails work that goes on long past its `length`.
pub(super) async fn bounded<T>(
    length: Duration,
    work: impl Future<Output = anyhow::Result<T>>,
) -> anyhow::Result<T> {
    tokio::time::timeout(length + WAIT_TIMEOUT, work)
        .await
        .context("no answer")?
}
