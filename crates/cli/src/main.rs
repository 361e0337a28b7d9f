//! The `toolrail` command: arguments, rendering, signals and exit codes around `toolrail-runtime`.

mod args;
mod chat;
mod commands;
mod failure;
mod heap;
mod launch;
mod signals;
mod sources;
mod telemetry;
mod terminal;
mod values;

use std::process::ExitCode;
use std::time::Duration;

use tokio::runtime::Builder;

use args::{Command, Global, PolicyCommand, PromptsCommand, ResourcesCommand, ToolsCommand};
use failure::{Exit, Failure};

/// How long an executor waits for its blocking tasks at the end. A read of stdin cannot be cancelled.
const EXECUTOR_STOP_TIMEOUT: Duration = Duration::from_millis(100);

fn main() -> ExitCode {
    let (command, global) = args::parse(std::env::args_os()).unwrap_or_else(|error| error.exit());
    #[cfg(unix)]
    toolrail_runtime::raise_open_file_limit();
    #[cfg(target_os = "linux")]
    toolrail_runtime::allow_huge_pages_in_children();
    let is_serving = matches!(
        command,
        Command::Serve(_) | Command::Daemon(args::DaemonCommand::Run)
    );
    // A bridge only passes lines on. Its log and its spans are the daemon's.
    let _telemetry = (!is_bridge(&command, &global)).then(|| telemetry::start(&global, is_serving));
    let exit = run(command, global).map_or_else(report, |()| Exit::Fine);
    heap::stop_trimming();
    ExitCode::from(exit as u8)
}

fn run(command: Command, mut global: Global) -> Result<(), Failure> {
    use commands::{
        access, approvals, call, check, completions, doctor, init, lock, login, policy, prompts,
        resources, routes, schema, serve, tools, trust,
    };
    if global.provider.is_some() && !command.takes_provider() {
        return Err(Failure::usage(
            "--provider is for tools, resources, prompts, routes, doctor and lock",
        ));
    }
    global.token = launch::caller::token(&global)?;
    let global = &global;
    match command {
        Command::Connect(args) => commands::connect::connect(&args, global),
        Command::Disconnect(args) => commands::connect::disconnect(&args, global),
        Command::Add(args) => block_on(|| commands::add::add(&args, global)),
        Command::Remove { name } => commands::add::remove(&name, global),
        Command::Daemon(command) => block_on(|| commands::daemon::run(&command, global)),
        Command::Activity(args) => block_on(|| commands::activity::run(&args, global)),
        Command::Serve(ref args) if is_bridge(&command, global) => {
            block_on_with(&mut Builder::new_current_thread(), || {
                serve::shared::run(args, global)
            })
        }
        Command::Init(args) => init::run(&args, global),
        Command::Check(args) => check::run(&args, global),
        Command::Trust(args) => trust::run(&args, global),
        Command::Doctor(args) => block_on(|| doctor::run(&args, global)),
        Command::Routes { withheld } => block_on(|| routes::run(withheld, global)),
        Command::Access => block_on(|| access::run(global)),
        Command::Tools(ToolsCommand::List { brief }) => block_on(|| tools::list(brief, global)),
        Command::Tools(ToolsCommand::Show { name }) => block_on(|| tools::show(&name, global)),
        Command::Tools(ToolsCommand::Search { words, limit }) => {
            block_on(|| tools::search(&words, limit, global))
        }
        // A call through the daemon is too short to gain from threads, which take time to start.
        Command::Tools(ToolsCommand::Call(args)) => {
            block_on_with(&mut Builder::new_current_thread(), || {
                call::run(&args, global)
            })
        }
        Command::Resources(ResourcesCommand::List) => block_on(|| resources::list(global)),
        Command::Resources(ResourcesCommand::Read {
            uri,
            save,
            deadline,
        }) => block_on(|| resources::read(&uri, save.as_deref(), deadline, global)),
        Command::Prompts(PromptsCommand::List) => block_on(|| prompts::list(global)),
        Command::Prompts(PromptsCommand::Get {
            name,
            arguments,
            save,
            deadline,
        }) => block_on(|| prompts::get(&name, arguments, save.as_deref(), deadline, global)),
        Command::Serve(args) => block_on_with(&mut serve::executor(), || serve::run(&args, global)),
        Command::Chat(args) => block_on(|| chat::run(args, global)),
        Command::Policy(PolicyCommand::Test(args)) => block_on(|| policy::test(&args, global)),
        Command::Approvals(command) => block_on(|| approvals::run(&command, global)),
        Command::Keys(command) => commands::keys::run(&command, global),
        Command::Console(args) => block_on(|| commands::console::run(&args, global)),
        Command::Login(args) => block_on(|| login::login(args, global)),
        Command::Logout(args) => block_on(|| login::logout(args, global)),
        Command::Lock(args) => block_on(|| lock::run(&args, global)),
        Command::Schema { kind } => schema::run(&kind),
        Command::Completions { shell } => completions::run(shell),
    }
}

fn is_bridge(command: &Command, global: &Global) -> bool {
    matches!(command, Command::Serve(args) if args.shared) && !global.no_daemon && !global.wire
}

/// Prints a failure's message, if it has one.
fn report(failure: Failure) -> Exit {
    match failure.message {
        Some(message) if telemetry::only_json() => tracing::error!("{message}"),
        Some(message) => terminal::error(message),
        None => {}
    }
    failure.exit
}

fn block_on<F: Future<Output = Result<(), Failure>>>(
    command: impl FnOnce() -> F,
) -> Result<(), Failure> {
    let mut executor = Builder::new_multi_thread();
    block_on_with(executor.on_thread_park(heap::trim_if_due), command)
}

/// The future is made here. Made in [`run`], every command's would take room on the stack at each start.
#[inline(never)]
fn block_on_with<F: Future<Output = Result<(), Failure>>>(
    executor: &mut Builder,
    command: impl FnOnce() -> F,
) -> Result<(), Failure> {
    let executor = executor.enable_all().build().map_err(no_threads)?;
    let outcome = executor.block_on(command());
    executor.shutdown_timeout(EXECUTOR_STOP_TIMEOUT);
    terminal::abandon_question();
    outcome
}

fn no_threads(error: std::io::Error) -> Failure {
    Failure::usage(format!("cannot start worker threads: {error}"))
}
