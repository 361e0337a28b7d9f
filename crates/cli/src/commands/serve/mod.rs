//! `toolrail serve`.

mod place;
pub(crate) mod shared;
mod workers;

use std::path::Path;
use std::thread::available_parallelism;
use std::time::Duration;

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use toolrail_config::{Config, Deployment, Loader, Severity};
use toolrail_registry::ErrorKind;
use toolrail_runtime::gateway::Gateway;
use toolrail_runtime::{Reloader, Runtime, RuntimeBuilder, View};
use wildmatch::WildMatch;

use crate::args::{Global, ServeArgs};
use crate::failure::{Exit, Failure};
use crate::signals::{Signal, Signals};
use crate::sources::Sources;
use crate::{launch, telemetry, terminal};
use place::Place;
pub(super) use place::{DEFAULT_HOST, DEFAULT_PORT};
use workers::Workers;
pub(crate) use workers::executor;

/// Served when there is no config at all.
const DEFAULT_TOOLS_DIR: &str = "tools";
/// When the client leaves during the start, how long to wait to see if the start fails.
const START_OUTCOME_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) async fn run(args: &ServeArgs, global: &Global) -> Result<(), Failure> {
    let sources = sources(args, global)?;
    let config = load(&sources)?;
    let mut signals = Signals::listen()?;
    let deployment = deployment(&config, global);
    let place = Place::choose(args, deployment)?;
    check_caller_flags(&place, global)?;
    let workers = Workers::start(threads(args, &place)).map_err(crate::no_threads)?;
    let reloader = sources.into_reloader(&config);
    let reloads = Notify::new();
    let runtime = builder(config.clone(), deployment, &place, global)?.launch()?;

    if place != Place::Stdio
        && let Err(no_default) = runtime.view(None)
    {
        tracing::info!("/mcp serves nothing: {no_default}");
    }

    for budget in config
        .agents
        .values()
        .filter_map(|agent| agent.budget.as_ref())
    {
        tracing::warn!(
            "{}: this budget is for the model of `chat`; `serve` asks no model, and cannot see what a client's costs",
            budget.reason
        );
    }

    let stop = CancellationToken::new();
    let mut serving = std::pin::pin!(serve(
        gateway(&runtime, args, global).workers(workers.runtimes.clone()),
        &runtime,
        &place,
        stop.clone()
    ));
    let (outcome, is_serving) = tokio::select! {
        outcome = &mut serving => (outcome, false),
        failure = supervise(&runtime, reloader, &reloads, args) => (Err(failure), true),
        () = stop_signal(&mut signals, || reloads.notify_one()) => {
            tracing::info!("stopping once the calls in flight have finished; a second signal ends them");
            (Ok(()), true)
        }
    };

    let wind_down = async {
        stop.cancel();
        let rest = if is_serving {
            serving.await
        } else if outcome.is_ok() {
            start_outcome(&runtime).await
        } else {
            Ok(())
        };
        runtime.shutdown().await;
        outcome.and(rest)
    };
    tokio::select! {
        outcome = wind_down => outcome,
        () = stop_signal(&mut signals, || ()) => Err(Signal::Terminate.into()),
    }
}

fn sources(args: &ServeArgs, global: &Global) -> Result<Sources, Failure> {
    let named = Sources::new(global)?.with(&args.tools_dir, Loader::tools_dir);
    if !named.has_no_config() || !Path::new(DEFAULT_TOOLS_DIR).is_dir() {
        return named.or_default();
    }
    named.require_trust(Path::new(DEFAULT_TOOLS_DIR), "--tools-dir")?;
    Ok(named.with([DEFAULT_TOOLS_DIR], Loader::tools_dir))
}

fn load(sources: &Sources) -> Result<Config, Failure> {
    if !telemetry::only_json() {
        return sources.load();
    }
    let (config, diagnostics) = sources.load_quietly();
    for diagnostic in diagnostics {
        match diagnostic.severity() {
            Severity::Error => tracing::error!("{diagnostic}"),
            _ => tracing::warn!("{diagnostic}"),
        }
    }
    config.ok_or(Failure::silent(Exit::Usage))
}

/// The `deploy` entry that this process is, unless an agent's view was asked for.
fn deployment<'a>(config: &'a Config, global: &Global) -> Option<&'a Deployment> {
    let entry = config
        .deployments
        .values()
        .next()
        .filter(|_| global.agent.is_none())?;
    let others = config.deployments.keys().chain(config.clients.keys());
    let others: Vec<_> = others.filter(|id| **id != entry.id).collect();
    if !others.is_empty() {
        tracing::warn!(
            "serving only the deploy entry {:?}, and not {others:?}",
            entry.id
        );
    }
    Some(entry)
}

/// Clients say who they are and which run a call is part of. Only stdio has no way to send a token.
fn check_caller_flags(place: &Place, global: &Global) -> Result<(), Failure> {
    if global.run_id.is_some() || global.thread_id.is_some() || !global.prop.is_empty() {
        return Err(Failure::usage(
            "serve takes no --run-id, --thread-id or --prop; clients send those in _meta[\"toolrail/run\"]",
        ));
    }
    if global.token.is_some()
        && global.url.is_none()
        && global.openapi.is_none()
        && *place != Place::Stdio
    {
        return Err(Failure::usage(
            "over HTTP each client sends its own token, so serve takes no --token; to require one, set gateway.auth",
        ));
    }
    Ok(())
}

/// Providers mostly run on the same machine and cost far more for each call, so they are left half of it.
fn threads(args: &ServeArgs, place: &Place) -> usize {
    match (place, args.threads) {
        (Place::Stdio, Some(2..)) => {
            tracing::warn!("--threads has no effect on stdio, whose one client takes one thread");
            1
        }
        (Place::Stdio, _) => 1,
        (_, Some(asked)) => asked.into(),
        (_, None) => available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1)),
    }
}

fn builder(
    config: Config,
    deployment: Option<&Deployment>,
    place: &Place,
    global: &Global,
) -> Result<RuntimeBuilder, Failure> {
    let builder = launch::lock::builder(config, global)?;
    Ok(match (deployment, &global.agent) {
        (Some(entry), _) => builder.deployment(&entry.id),
        _ if *place == Place::Stdio => launch::one_view(builder, global),
        (None, Some(agent)) => builder.agent(agent),
        (None, None) => builder,
    })
}

fn gateway(runtime: &Runtime, args: &ServeArgs, global: &Global) -> Gateway {
    Gateway::new(runtime.clone())
        .only_tools(&args.tool)
        .search(args.search)
        .code(args.code)
        .stateless_http(args.stateless_http)
        .json_response(args.json_response)
        .caller(launch::caller::caller(global))
}

/// Serves until `stop`, then lets calls finish. On stdio it also ends when the client leaves.
async fn serve(
    gateway: Gateway,
    runtime: &Runtime,
    place: &Place,
    stop: CancellationToken,
) -> Result<(), Failure> {
    let Place::Listener {
        host,
        port,
        transport,
    } = place
    else {
        if terminal::is_interactive() {
            terminal::note(
                "Serving MCP on stdin and stdout; Ctrl-D ends it. For HTTP, pass --port.",
            );
        }
        // As a task, so that a message does not also poll all that `run` waits for.
        let served = tokio::spawn(gateway.serve_stdio(stop.cancelled_owned())).await;
        return Ok(served.map_err(Failure::usage)??);
    };
    let listening = gateway.listen(host, *port, *transport).await?;
    // Scripts wait for this line, so as text it is printed whatever the log's level.
    if telemetry::only_json() {
        tracing::info!(url = listening.url(), "listening on {}", listening.url());
    } else {
        terminal::note(format_args!("listening on {}", listening.url()));
    }
    show_views(runtime, listening.url());
    stop.cancelled().await;
    listening.stop().await;
    Ok(())
}

/// `url` is that of the default view.
fn show_views(runtime: &Runtime, url: &str) {
    let (base, endpoint) = url.rsplit_once('/').unwrap_or_default();
    let config = runtime.config();
    for agent in config
        .agents
        .keys()
        .filter(|name| runtime.view(Some(name)).is_ok())
    {
        let url = format!("{base}/agents/{agent}/{endpoint}");
        if telemetry::only_json() {
            tracing::info!(agent, url, "agent {agent} is at {url}");
        } else {
            terminal::note(format_args!("agent {agent} is at {url}"));
        }
    }
}

/// Ends only if the start fails. Reloads when asked, even during the start.
async fn supervise(
    runtime: &Runtime,
    reloader: Reloader,
    reloads: &Notify,
    args: &ServeArgs,
) -> Failure {
    tokio::select! {
        Err(failure) = check_start(runtime, &args.tool) => failure,
        never = crate::heap::keep_trimming() => match never {},
        never = reloader.run(runtime, reloads) => match never {},
    }
}

/// A `--tool` that no view has is a slip. One whose provider is down may yet come.
async fn check_start(runtime: &Runtime, tools: &[String]) -> Result<(), Failure> {
    runtime.ready().await?;
    let config = runtime.config();
    let agents = config.agents.keys().map(|name| Some(name.as_str()));
    let views: Vec<_> = [None]
        .into_iter()
        .chain(agents)
        .filter_map(|agent| runtime.view(agent).ok())
        .collect();
    for name in tools {
        if name.contains('*') {
            check_glob(&views, name).await?;
            continue;
        }
        let found = futures_util::future::join_all(views.iter().map(|view| view.tool(name))).await;
        let unknown = found.into_iter().map(|found| {
            found
                .err()
                .filter(|error| error.kind() == ErrorKind::NotFound)
        });
        if let Some([error, ..]) = unknown.collect::<Option<Vec<_>>>().as_deref() {
            return Err(Failure::usage(format!("--tool: {error}")));
        }
    }
    Ok(())
}

async fn check_glob(views: &[View], pattern: &str) -> Result<(), Failure> {
    let glob = WildMatch::new(pattern);
    for view in views {
        let table = view.table().await?;
        if !table.failures().is_empty() || table.tools().any(|tool| glob.matches(tool.name())) {
            return Ok(());
        }
    }
    Err(Failure::usage(format!(
        "--tool: {pattern:?} matches no tool"
    )))
}

async fn start_outcome(runtime: &Runtime) -> Result<(), Failure> {
    Ok(tokio::time::timeout(START_OUTCOME_TIMEOUT, runtime.ready())
        .await
        .unwrap_or(Ok(()))?)
}

async fn stop_signal(signals: &mut Signals, on_hangup: impl Fn()) {
    while signals.next().await == Signal::Hangup {
        on_hangup();
    }
}
