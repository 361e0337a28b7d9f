//! Runs cargo and other programs in the workspace, and finds the binary that a task works on.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::Value;

/// The package that is the command. Every other published one is a library.
pub(crate) const CLI: &str = "toolrail";

/// The one feature that the shared build leaves off. rig turns on serde_json's `preserve_order`, so the
/// tests would run on a binary that orders keys unlike the released one.
pub(crate) const RIG: &str = "rig";

/// The `--binary` flag of every task that runs toolrail.
#[derive(Debug, clap::Args)]
pub(crate) struct Binary {
    /// The toolrail binary to run, in place of building one
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

/// A package, as `cargo metadata` describes it.
#[derive(Debug, Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) features: BTreeMap<String, Vec<String>>,
    pub(crate) dependencies: Vec<Dependency>,
    pub(crate) manifest_path: PathBuf,
    publish: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Dependency {
    pub(crate) name: String,
    pub(crate) req: String,
    /// `dev` or `build`, or nothing for a normal one.
    pub(crate) kind: Option<String>,
    pub(crate) features: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

impl Package {
    /// The names of its normal dependencies, optional ones included.
    pub(crate) fn normal_dependencies(&self) -> impl Iterator<Item = &str> {
        let normal = self.dependencies.iter().filter(|it| it.kind.is_none());
        normal.map(|dependency| dependency.name.as_str())
    }

    /// The names of its features, without `default`.
    pub(crate) fn optional_features(&self) -> impl Iterator<Item = &str> {
        let names = self.features.keys().map(String::as_str);
        names.filter(|&name| name != "default")
    }

    /// Those of its features that the shared build turns on.
    pub(crate) fn shared_features(&self) -> impl Iterator<Item = &str> {
        self.optional_features().filter(|&name| name != RIG)
    }
}

impl Binary {
    pub(crate) fn is_given(&self) -> bool {
        self.binary.is_some()
    }

    /// The given binary, else the one that the tests use.
    pub(crate) fn or_debug(&self) -> anyhow::Result<PathBuf> {
        self.or_built(&["build", "--workspace", &shared_features()?, "--all-targets"])
    }

    /// The given binary, else a release build.
    pub(crate) fn or_release(&self) -> anyhow::Result<PathBuf> {
        self.or_built(&["build", "--release", "--package", "toolrail"])
    }

    /// The given binary, else that of `cargo COMMAND`.
    pub(crate) fn or_built(&self, command: &[&str]) -> anyhow::Result<PathBuf> {
        match &self.binary {
            Some(path) => path
                .canonicalize()
                .with_context(|| format!("--binary {}", path.display())),
            None => built_by(command, CLI),
        }
    }
}

/// Runs `cargo build SELECTION` and gives the path of the binary or example called `name`.
pub(crate) fn executable(selection: &[&str], name: &str) -> anyhow::Result<PathBuf> {
    built_by(&[&["build"], selection].concat(), name)
}

fn built_by(command: &[&str], name: &str) -> anyhow::Result<PathBuf> {
    let (verb, args) = command.split_at(1);
    let messages = output(
        cargo(verb)
            .arg("--message-format=json-render-diagnostics")
            .args(args),
    )?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == name && message["profile"]["test"] == false)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("cargo built no executable called {name}"))
}

/// Runs the same task again, in an optimised build of this program.
pub(crate) fn rerun_optimised() -> anyhow::Result<()> {
    let optimised = executable(&["--release", "--package", "xtask"], "xtask")?;
    run(Command::new(optimised).args(std::env::args_os().skip(1)))
}

/// `cargo ARGS` in the workspace.
pub(crate) fn cargo(args: &[&str]) -> Command {
    let mut command = program(
        &std::env::var("CARGO").unwrap_or_else(|_| "cargo".into()),
        args,
    );
    // `cargo run` describes this package in the environment. Build scripts that watch those variables would
    // run again, and all that depends on them be rebuilt, whenever a build switches between xtask and a shell.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            command.env_remove(name);
        }
    }
    command
}

/// `NAME ARGS` in the workspace.
pub(crate) fn program(name: &str, args: &[&str]) -> Command {
    let mut command = Command::new(name);
    command.args(args).current_dir(testkit::workspace());
    command
}

pub(crate) fn workspace_packages() -> anyhow::Result<Vec<Package>> {
    Ok(metadata()?.packages)
}

/// The packages under `crates/`.
pub(crate) fn published_packages() -> anyhow::Result<Vec<Package>> {
    let mut packages = workspace_packages()?;
    packages.retain(|package| package.publish.is_none());
    Ok(packages)
}

/// The flag that every task passes with `--workspace`, so that features unify alike and nothing is built twice.
pub(crate) fn shared_features() -> anyhow::Result<String> {
    let mut all = Vec::new();
    for package in published_packages()? {
        let features = package.shared_features();
        all.extend(features.map(|feature| format!("{}/{feature}", package.name)));
    }
    Ok(format!("--features={}", all.join(",")))
}

/// Runs Clippy on `selection`, with warnings denied.
pub(crate) fn clippy(selection: &[&str]) -> anyhow::Result<()> {
    run(cargo(&["clippy", "--locked"])
        .args(selection)
        .args(["--", "-D", "warnings"]))
}

pub(crate) fn target_folder() -> anyhow::Result<PathBuf> {
    Ok(metadata()?.target_directory)
}

fn metadata() -> anyhow::Result<Metadata> {
    Ok(serde_json::from_str(&output(&mut cargo(&[
        "metadata",
        "--no-deps",
        "--format-version=1",
    ]))?)?)
}

/// The files that match a git pattern, tracked or new, relative to the workspace.
pub(crate) fn files(pattern: &str) -> anyhow::Result<Vec<String>> {
    let listed = output(&mut program(
        "git",
        &[
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
            pattern,
        ],
    ))?;
    let present = listed
        .split_terminator('\0')
        .filter(|file| testkit::workspace().join(file).exists());
    Ok(present.map(str::to_owned).collect())
}

/// Runs a command that must succeed.
pub(crate) fn run(command: &mut Command) -> anyhow::Result<()> {
    output(command.stdout(Stdio::inherit())).map(drop)
}

/// Runs a command that must succeed, and gives its stdout.
pub(crate) fn output(command: &mut Command) -> anyhow::Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("starting {}", describe(command)))?;
    ensure!(
        output.status.success(),
        "{} failed: {}",
        describe(command),
        output.status
    );
    Ok(String::from_utf8(output.stdout)?)
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    format!(
        "`{}`",
        Vec::from_iter(words.map(|word| word.to_string_lossy())).join(" ")
    )
}
