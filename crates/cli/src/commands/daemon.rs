//! `toolrail daemon`.

use std::io;
use std::path::Path;

use indicatif::HumanBytes;
use serde_json::json;
use toolrail_daemon::{Control, Daemon, Place, Status, Tail};

use super::activity;
use super::serve::shared::SharedServe;
use crate::args::{DaemonCommand, Global, TailArgs};
use crate::failure::{Exit, Failure};
use crate::launch::daemon;
use crate::signals::{Signal, Signals};
use crate::sources;
use crate::terminal::progress::Activity;
use crate::terminal::{self, Table, clean, count};

pub(crate) async fn run(command: &DaemonCommand, global: &Global) -> Result<(), Failure> {
    match command {
        DaemonCommand::Start { until_idle } => start(*until_idle, global).await,
        DaemonCommand::Stop => stop(global).await,
        DaemonCommand::Status => status(&daemon::place(global)?, global).await,
        DaemonCommand::Logs(args) => logs(args, global).await,
        DaemonCommand::Run => serve(global).await,
    }
}

pub(super) fn failure(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::InvalidInput => Failure::usage(error),
        _ => Failure::new(Exit::Unavailable, error),
    }
}

async fn start(until_idle: bool, global: &Global) -> Result<(), Failure> {
    let place = daemon::trusted_place(global)?;
    if until_idle {
        let program = std::env::current_exe().map_err(failure)?;
        return toolrail_daemon::start(&place, &program)
            .await
            .map_err(failure);
    }
    // Here, so that its problems are shown as any command shows them, and start no daemon.
    sources::load(global)?;
    let session = daemon::session("daemon start", &place, global)?;
    let spinner = Activity::start("starting the daemon and its servers");
    Control::new(&place).keep(session).await.map_err(failure)?;
    drop(spinner);
    status(&place, global).await
}

async fn stop(global: &Global) -> Result<(), Failure> {
    let stopped = Control::new(&daemon::place(global)?)
        .stop()
        .await
        .map_err(failure)?;
    if global.json {
        return terminal::print_json(&json!({"stopped": stopped}));
    }
    terminal::print(if stopped {
        "The daemon has stopped."
    } else {
        "No daemon runs for this config."
    })
}

async fn status(place: &Place, global: &Global) -> Result<(), Failure> {
    let daemons = Control::new(place).status().await.map_err(failure)?;
    if global.json {
        let mut report = json!({"running": !daemons.is_empty()});
        if let Some((first, others)) = daemons.split_first() {
            report = json!(first);
            report["running"] = true.into();
            report["others"] = json!(others);
        }
        terminal::print_json(&report)?;
    } else if daemons.is_empty() {
        terminal::print("No daemon runs for this config; `toolrail daemon start` starts one.")?;
    } else {
        terminal::print(Vec::from_iter(daemons.iter().map(describe)).join("\n\n"))?;
    }
    if daemons.is_empty() {
        return Err(Failure::silent(Exit::Unavailable));
    }
    Ok(())
}

fn describe(daemon: &Status) -> String {
    let bytes = |bytes: Option<u64>| {
        bytes
            .map(|bytes| HumanBytes(bytes).to_string())
            .unwrap_or_default()
    };
    let shown = |folder: &Path| folder.display().to_string();
    let until = if daemon.ends_when_idle {
        "it is idle"
    } else {
        "it is stopped"
    };
    let memory = daemon
        .memory_bytes
        .map(|own| format!(", in {}", HumanBytes(own)))
        .unwrap_or_default();
    let heading = format!(
        "The daemon runs as process {}{memory}, until {until}. It has {}.",
        daemon.pid,
        count(daemon.sessions.len(), "session")
    );
    let mut servers = Table::new(["SERVER", "STATE", "PID", "MEMORY", "SESSIONS", "FOLDER"]);
    let mut errors = String::new();
    for server in &daemon.servers {
        servers.row([
            &server.name,
            &server.state,
            &server.pid.map(|pid| pid.to_string()).unwrap_or_default(),
            &bytes(server.memory_bytes),
            &server.sessions.to_string(),
            &server.folder.as_deref().map(shown).unwrap_or_default(),
        ]);
        errors.extend(
            server
                .error
                .iter()
                .map(|error| format!("{}\n", clean(error))),
        );
    }
    let mut sessions = Table::new(["SESSION", "CLIENT", "FOLDER"]);
    for session in &daemon.sessions {
        sessions.row([&session.caller, &session.client, &shown(&session.folder)]);
    }
    let parts = [heading, servers.to_string(), errors, sessions.to_string()];
    Vec::from_iter(
        parts
            .iter()
            .map(|part| part.trim_end())
            .filter(|part| !part.is_empty()),
    )
    .join("\n\n")
}

async fn logs(args: &TailArgs, global: &Global) -> Result<(), Failure> {
    let mut tail = Tail::new(&daemon::place(global)?.log());
    let lines = tail.lines().map_err(failure)?;
    let print = |line: &str| terminal::print(clean(line));
    lines[lines.len().saturating_sub(args.limit)..]
        .iter()
        .try_for_each(|line| print(line))?;
    if args.follow {
        return activity::follow(tail, print).await;
    }
    if lines.is_empty() {
        terminal::note("no daemon has run for this config");
    }
    Ok(())
}

async fn serve(global: &Global) -> Result<(), Failure> {
    let mut signals = Signals::listen()?;
    let daemon = Daemon::listen(daemon::trusted_place(global)?)
        .await
        .map_err(failure)?;
    let stop = async { while signals.next().await == Signal::Hangup {} };
    tokio::select! {
        () = daemon.run::<SharedServe>(stop) => Ok(()),
        never = crate::heap::keep_trimming() => match never {},
    }
}
