//! `cargo xtask bench`: the gateway's cost against nginx's, in interleaved rounds on loopback.

mod calls;
mod certificate;
mod chart;
mod contender;
mod daemon;
pub(crate) mod forwarder;
mod growth;
mod list;
mod load;
mod policy;
mod report;
mod sandbox;
mod scale;
mod setup;
pub(crate) mod upstream;
mod workload;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::builder::PossibleValuesParser;

pub(crate) use self::contender::FASTMCP;
use self::contender::{Contender, Upstreams};
use self::report::Report;
use self::workload::WORKLOADS;
use crate::cargo;

const CONNECTIONS: usize = 32;
const OTHER_PARTS: [&str; 11] = [
    "threads",
    "list",
    "startup",
    "burst",
    "catalogue",
    "providers",
    "check",
    "growth",
    "policy",
    "sandbox",
    "daemon",
];

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    binary: cargo::Binary,
    /// A second toolrail binary, measured in the same rounds
    #[arg(long, value_name = "PATH")]
    against: Option<PathBuf>,
    /// Also install and measure PyPI's fastmcp and mcp-proxy, crates.io's mcp-proxy, and npm's mcporter
    #[arg(long)]
    peers: bool,
    /// Measure only these parts
    #[arg(long, value_name = "PARTS", value_delimiter = ',', value_parser = PossibleValuesParser::new(parts()))]
    only: Vec<String>,
    /// How many times to measure everything
    #[arg(long, default_value_t = 5, default_value_if("smoke", "true", "1"))]
    rounds: u16,
    /// How long each load lasts, in milliseconds
    #[arg(long, default_value_t = 2000, default_value_if("smoke", "true", "200"))]
    millis: u16,
    /// Divide the sizes of the growth rows by this
    #[arg(long, default_value_t = 1, default_value_if("smoke", "true", "20"), value_parser = clap::value_parser!(u8).range(1..=20))]
    shrink: u8,
    /// One brief round on debug builds: checks every reply, and judges no figure
    #[arg(long)]
    smoke: bool,
    /// Draw CPU per call into this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

#[derive(Debug)]
struct Bench {
    binary: PathBuf,
    /// nginx first and toolrail second, as the report expects.
    contenders: Vec<Contender>,
    with_peers: bool,
    upstreams: Upstreams,
    length: Duration,
    shrink: usize,
    report: Report,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    if cfg!(debug_assertions) && !args.smoke {
        // A slow upstream and load generator would leave every proxy idling between calls.
        return cargo::rerun_optimised();
    }
    // Before anything is built: a build may replace this file, after which the system no longer names it.
    let upstreams = Upstreams {
        program: std::env::current_exe()?,
        certificate: certificate::Certificate::new()?.into(),
    };
    let binary = if args.smoke {
        args.binary.or_debug()?
    } else {
        args.binary.or_release()?
    };
    let mut contenders = vec![
        Contender::Nginx,
        Contender::Toolrail {
            name: "toolrail",
            binary: binary.clone(),
        },
    ];
    contenders.push(Contender::Hyper(upstreams.program.clone()));
    if let Some(other) = &args.against {
        contenders.push(Contender::Toolrail {
            name: "other",
            binary: other.canonicalize().context("--against")?,
        });
    }
    contenders.extend(args.peers.then(Contender::peers).into_iter().flatten());
    // 512 calls at once take over 1,024 sockets in a proxy, which inherits this limit.
    testkit::allow_open_files(4096);

    let length = Duration::from_millis(args.millis.into());
    let mut bench = Bench {
        binary,
        contenders,
        with_peers: args.peers,
        upstreams,
        length,
        shrink: args.shrink.into(),
        report: Report::default(),
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    for round in 1..=args.rounds {
        eprintln!("round {round} of {}", args.rounds);
        for part in
            parts().filter(|part| args.only.is_empty() || args.only.iter().any(|only| only == part))
        {
            runtime
                .block_on(bench.measure(part))
                .with_context(|| format!("measuring {part}"))?;
        }
    }

    println!(
        "{}; medians of {} × {length:?} at {CONNECTIONS} connections.\n",
        machine()?,
        args.rounds
    );
    print!("{}", bench.report.render(!args.smoke));
    if let Some(file) = &args.chart {
        let table = bench
            .report
            .table(calls::CPU)
            .context("--chart needs at least one kind of call")?;
        std::fs::write(file, chart::draw(table))
            .with_context(|| format!("writing {}", file.display()))?;
    }
    Ok(())
}

impl Bench {
    async fn measure(&mut self, part: &str) -> anyhow::Result<()> {
        match part {
            "threads" => self.threads().await,
            "list" => self.list().await,
            "startup" => self.startup().await,
            "burst" => self.burst().await,
            "catalogue" => self.catalogue().await,
            "providers" => self.providers().await,
            "check" => self.check(),
            "growth" => self.growth().await,
            "policy" => self.policy().await,
            "sandbox" => self.sandbox().await,
            "daemon" => self.daemon(),
            key => {
                self.workload(
                    WORKLOADS
                        .iter()
                        .find(|workload| workload.key == key)
                        .context("no such part")?,
                )
                .await
            }
        }
    }
}

fn parts() -> impl Iterator<Item = &'static str> {
    WORKLOADS
        .iter()
        .map(|workload| workload.key)
        .chain(OTHER_PARTS)
}

fn machine() -> anyhow::Result<String> {
    let info = std::fs::read_to_string("/proc/cpuinfo").context("the benchmark needs Linux")?;
    let model = info
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, name)| name);
    Ok(format!(
        "{} cores of {model}",
        std::thread::available_parallelism()?
    ))
}
