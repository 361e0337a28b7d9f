//! `cargo xtask chaos`: calls through the gateway while its upstreams, other callers, its log and its
//! Redis misbehave, and its config is reloaded. Then it holds what the callers saw against what the upstreams recorded.
//!
//! The seed fixes every call and the order of the faults. How the two interleave is up to the scheduler.

mod bad_callers;
mod faults;
mod gateway;
mod ledger;
mod traffic;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use testkit::{Transport, WAIT_TIMEOUT, crowd};
use tokio::runtime::Runtime;
use tokio::task::LocalSet;

use self::bad_callers::BadCallers;
use self::faults::{FaultSchedule, Upstream};
use self::gateway::Gateway;
use self::ledger::{Audit, HEALTHY, p99};
use self::traffic::Traffic;

/// The gateway closes a pooled connection within two of its four-second idle periods, and gives
/// the pages of its buffers back within four seconds more.
const POOL_EXPIRY: Duration = Duration::from_secs(14);

/// A shorter run is too noisy for its times and its memory to be judged.
const MIN_JUDGED_CALLS: usize = 100_000;
/// The first floods leave the heap in scattered pages, and later ones reuse those. Growth counts from
/// this many calls on, or from the middle of a shorter run.
const WARM_UP_CALLS: usize = 100_000;
const MAX_SLOWDOWN: u32 = 5;

const CROWD_CALLERS: usize = 16;
/// Fewer may never be asked for roots.
const MIN_CROWD_CALLS: usize = 2_000;
const MAX_CROWD_CALLS: usize = 10_000;
const CROWD_FAULT_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    binary: crate::cargo::Binary,
    /// How many calls to make. From 100,000 on, on release builds, and times and memory are judged too
    #[arg(long, default_value_t = 100_000)]
    calls: usize,
    /// How many callers make them
    #[arg(long, default_value_t = 64)]
    callers: usize,
    /// Chooses the calls and the faults
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Debug)]
struct ChaosRun {
    gateway: Gateway,
    bad_callers: BadCallers,
    /// How often they have misbehaved.
    misdeeds: usize,
    upstreams: Vec<Upstream>,
    traffic: Traffic,
    schedule: FaultSchedule,
    calls_per_fault: usize,
    runtime: Runtime,
}

/// What the gateway holds when every upstream is up and no call is in flight.
#[derive(Debug)]
struct Footprint {
    resident_kib: u64,
    open_files: usize,
    processes: usize,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let is_judged = args.calls >= MIN_JUDGED_CALLS;
    if is_judged && cfg!(debug_assertions) && !args.binary.is_given() {
        return crate::cargo::rerun_optimised();
    }
    let binary = if is_judged {
        args.binary.or_release()?
    } else {
        args.binary.or_debug()?
    };
    let start = Instant::now();
    let mut chaos = ChaosRun::start(&binary, &args)?;
    let quiet_calls = args.calls / 20;
    chaos.run_quietly(quiet_calls)?;
    let early_calls = (args.calls / 2).min(WARM_UP_CALLS).max(args.calls / 10);
    chaos.run_until(early_calls)?;
    let early = chaos.footprint();
    chaos.run_until(args.calls)?;
    // On a busy machine, what is closing may take a while.
    let late = testkit::poll(WAIT_TIMEOUT, || {
        Some(chaos.footprint()).filter(|late| late.holds_no_more_than(&early))
    });
    let late = late.unwrap_or_else(|| chaos.footprint());
    let crowd = chaos.run_crowd(&args)?;

    let (quiet, troubled) = chaos.traffic.entries.split_at(quiet_calls);
    let calls = quiet.len() + troubled.len();
    let [quiet, quiet_shared] = HEALTHY.map(|upstream| p99(quiet, upstream));
    let [troubled, troubled_shared] = HEALTHY.map(|upstream| p99(troubled, upstream));
    let mut audit = Audit::of(&chaos.traffic.entries, &chaos.runs());
    let mut require = |holds: bool, fault, detail: String| {
        if !holds {
            audit.faults.entry(fault).or_default().push(detail);
        }
    };
    require(
        late.holds_no_more_than(&early) && (!is_judged || late.is_no_larger_than(&early)),
        "the gateway grew",
        format!("{early:?} became {late:?}"),
    );
    require(
        !is_judged || troubled <= quiet * MAX_SLOWDOWN,
        "well-behaved callers were slowed down",
        format!("a p99 of {quiet:?} became {troubled:?}"),
    );
    let log = chaos.gateway.log_lines();
    let reloads = log
        .iter()
        .filter(|line| line.contains("reloaded the config"))
        .count();
    require(
        reloads > 0,
        "nothing was reloaded",
        format!("{:?}", log.last()),
    );
    for refusal in log.iter().filter(|line| line.contains("old config stays")) {
        require(false, "a reload was refused", refusal.clone());
    }
    require(
        !is_judged || audit.results * 2 >= calls,
        "most calls failed",
        format!("{} results", audit.results),
    );
    require(
        crowd.covers_every_kind(),
        "a kind of message was not tested",
        format!("{crowd:?}"),
    );
    for crossing in &crowd.crossings {
        require(false, "a message crossed between callers", crossing.clone());
    }
    for Upstream { name, fixture, .. } in &chaos.upstreams {
        for violation in fixture.events("violation") {
            require(
                false,
                "an upstream saw the protocol broken",
                format!("{name}: {violation}"),
            );
        }
    }
    let (status, left) = chaos.stop();
    require(
        status.success(),
        "the gateway did not stop cleanly",
        status.to_string(),
    );
    require(
        left.is_empty(),
        "processes were left behind",
        format!("{left:?}"),
    );

    let mut injected = BTreeMap::<_, usize>::new();
    chaos
        .schedule
        .injected
        .iter()
        .for_each(|fault| *injected.entry(fault).or_default() += 1);
    let Args { callers, seed, .. } = args;
    println!(
        "{calls} calls from {callers} callers in {:.0?}, seed {seed}; faults: {injected:?}",
        start.elapsed()
    );
    println!(
        "{} results, {} errors for calls not run, {} of unknown outcome",
        audit.results, audit.not_run, audit.unknown
    );
    println!(
        "then {} questions, {} log lines and {} progress reports were checked for their owner",
        crowd.questions, crowd.logs, crowd.reports
    );
    println!(
        "bad callers were slow, vanished, flooded or sent too much {} times",
        chaos.misdeeds
    );
    println!(
        "p99 of calls to a healthy upstream: {quiet:.1?} when quiet, {troubled:.1?} meanwhile"
    );
    println!("and to the one that bad callers use too: {quiet_shared:.1?}, {troubled_shared:.1?}");
    println!("after {early_calls} calls: {early}\nat the end: {late}");
    for (fault, instances) in &audit.faults {
        println!("FAILED, {fault} ({}):", instances.len());
        instances
            .iter()
            .take(5)
            .for_each(|instance| println!("  {instance}"));
    }
    ensure!(audit.faults.is_empty(), "a promise was broken");
    println!(
        "every call got one answer, its own; none ran twice; nothing crossed; no process is left"
    );
    Ok(())
}

impl ChaosRun {
    fn start(binary: &Path, args: &Args) -> anyhow::Result<Self> {
        let upstreams = Upstream::all();
        // The last eighth, which a flood cannot take, is then twice what the good callers need.
        let max_in_flight = 16 * args.callers.max(64);
        testkit::allow_open_files(4 * max_in_flight as u64);
        let gateway = Gateway::start(binary, Upstream::clients(&upstreams), max_in_flight)?;
        let port = gateway.server.port();
        let tools = upstreams.iter().map(Upstream::tool).collect();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let traffic = runtime.block_on(Traffic::connect(port, args.callers, tools, args.seed))?;
        let calls_per_fault = (args.calls / 200).max(100);
        Ok(Self {
            gateway,
            bad_callers: BadCallers {
                port,
                max_in_flight,
            },
            misdeeds: 0,
            upstreams,
            traffic,
            schedule: FaultSchedule::new(args.seed),
            calls_per_fault,
            runtime,
        })
    }

    fn run_quietly(&mut self, total: usize) -> anyhow::Result<()> {
        LocalSet::new().block_on(&self.runtime, async {
            self.traffic.settle().await?;
            self.traffic.run_until(total, Arc::new(true.into())).await
        })
    }

    /// Calls, with faults and bad callers, until `total` calls have been made and every fault has had
    /// its turn; then lets everything recover.
    fn run_until(&mut self, total: usize) -> anyhow::Result<()> {
        let next = self.traffic.next.clone();
        let made = || next.load(Ordering::Relaxed);
        let may_end = Arc::new(AtomicBool::new(self.schedule.has_gone_round));
        let over = AtomicBool::new(false);
        let await_call = |number| {
            while made() < number && !over.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_millis(5));
            }
        };
        let mut inject = || {
            let mut due = made();
            while !over.load(Ordering::Relaxed) {
                let await_calls = || await_call(made() + 100);
                self.schedule.inject_next(
                    &mut self.upstreams,
                    &mut self.gateway,
                    Some(&await_calls),
                )?;
                may_end.store(self.schedule.has_gone_round, Ordering::Relaxed);
                due += self.calls_per_fault;
                await_call(due);
            }
            anyhow::Ok(())
        };
        let outcome = std::thread::scope(|scope| {
            let faults =
                scope.spawn(|| inject().inspect_err(|_| may_end.store(true, Ordering::Relaxed)));
            let bad_callers = scope.spawn(|| self.bad_callers.run(&over));
            let calls = self.traffic.run_until(total, may_end.clone());
            let called = LocalSet::new().block_on(&self.runtime, calls);
            over.store(true, Ordering::Relaxed);
            called.and(joined(faults)).and(joined(bad_callers))
        });
        let outcome = outcome.and_then(|misdeeds| {
            self.misdeeds += misdeeds;
            LocalSet::new().block_on(&self.runtime, self.traffic.settle())
        });
        outcome.with_context(|| {
            let lines = self.gateway.log_lines();
            let last = lines[lines.len().saturating_sub(20)..].join("\n");
            format!("the gateway's log ends:\n{last}")
        })
    }

    fn footprint(&self) -> Footprint {
        // How full the pools are just now is a matter of timing. Empty ones can be compared.
        std::thread::sleep(POOL_EXPIRY);
        let pid = self.gateway.server.pid();
        Footprint {
            resident_kib: testkit::resident_kib(pid),
            open_files: testkit::open_files(pid),
            processes: testkit::descendants(pid).len(),
        }
    }

    /// Calls that ask and log, with faults. They come last, since callers who give their roots get
    /// processes of their own, which would count as growth.
    fn run_crowd(&mut self, args: &Args) -> anyhow::Result<crowd::Report> {
        let tools = Vec::from_iter(self.upstreams.iter().map(Upstream::tool));
        let calls = (args.calls / 10).clamp(MIN_CROWD_CALLS, MAX_CROWD_CALLS);
        let url = self.gateway.server.url().to_owned();
        std::thread::scope(|scope| {
            let crowd = scope.spawn(|| crowd::run(&url, &tools, CROWD_CALLERS, calls, args.seed));
            while !crowd.is_finished() {
                std::thread::sleep(CROWD_FAULT_INTERVAL);
                self.schedule
                    .inject_next(&mut self.upstreams, &mut self.gateway, None)?;
            }
            Ok(joined(crowd))
        })
    }

    /// For each tag, the upstream that recorded it, each time it ran.
    fn runs(&self) -> HashMap<String, Vec<usize>> {
        let mut runs = HashMap::<_, Vec<_>>::new();
        for (index, upstream) in self.upstreams.iter().enumerate() {
            for call in upstream.fixture.events("call") {
                let tag = call["text"].as_str().unwrap_or_default();
                runs.entry(tag.to_owned()).or_default().push(index);
            }
        }
        runs
    }

    /// Stops the gateway. Gives how it ended, and what is left of all that it ever started.
    fn stop(&mut self) -> (std::process::ExitStatus, Vec<u32>) {
        let mut left = testkit::descendants(self.gateway.server.pid());
        let status = self.gateway.server.stop().status;
        for upstream in self
            .upstreams
            .iter()
            .filter(|upstream| upstream.transport == Transport::Stdio)
        {
            for start in upstream.fixture.events("start") {
                let pids = [&start["pid"], &start["grandchild"]];
                left.extend(
                    pids.into_iter()
                        .filter_map(|pid| u32::try_from(pid.as_u64()?).ok()),
                );
            }
        }
        testkit::poll(Duration::from_secs(10), || {
            left.retain(|&pid| testkit::is_alive(pid));
            left.is_empty().then_some(())
        });
        (status, left)
    }
}

fn joined<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Footprint {
    /// The allowance is for the allocator's slack.
    fn is_no_larger_than(&self, early: &Self) -> bool {
        self.resident_kib <= early.resident_kib + early.resident_kib / 10
    }

    /// The allowance is for streams that are being reopened.
    fn holds_no_more_than(&self, early: &Self) -> bool {
        self.open_files <= early.open_files + early.open_files / 10
            && self.processes <= early.processes
    }
}

impl std::fmt::Display for Footprint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            resident_kib,
            open_files,
            processes,
        } = self;
        write!(
            formatter,
            "{:.1} MiB resident, {open_files} open files, {processes} processes",
            *resident_kib as f64 / 1024.0
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_of_any_kind_is_noticed() {
        let of = |resident_kib, open_files, processes| Footprint {
            resident_kib,
            open_files,
            processes,
        };
        let early = of(1000, 100, 5);
        let is_flat =
            |late: &Footprint| late.is_no_larger_than(&early) && late.holds_no_more_than(&early);
        assert!(is_flat(&of(1100, 110, 5)));
        for late in [of(1101, 100, 5), of(1000, 111, 5), of(1000, 100, 6)] {
            assert!(!is_flat(&late), "{late:?}");
        }
    }
}
