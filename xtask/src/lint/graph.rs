//! Holds the crates to the dependency rules that docs/architecture.md states, and their modules to
//! importing each other in one direction only.

use anyhow::{Context, ensure};

use super::imports::Imports;
use crate::cargo::{self, Package, cargo};

/// Each crate, the crates of ours that it may depend on directly, and what it may not reach even indirectly.
#[rustfmt::skip]
const RULES: &[(&str, &[&str], &[&str])] = &[
    ("toolrail-document", &[], &["tokio"]),
    ("toolrail-edit", &["document"], &["tokio"]),
    ("toolrail-editors", &["document"], &["tokio"]),
    ("toolrail-parameters", &["document"], &["tokio"]),
    ("toolrail-config-model", &["document"], &["tokio"]),
    ("toolrail-config", &["config-model", "document", "editors", "parameters"], &["tokio", "rmcp", "reqwest"]),
    ("toolrail-connect", &["config", "edit", "editors", "process"], &["hyper"]),
    ("toolrail-socket", &["edit"], &["hyper"]),
    ("toolrail-caller", &[], &["tokio"]),
    ("toolrail-auth", &["caller", "http"], &["figment"]),
    ("toolrail-io", &[], &[]),
    ("toolrail-http", &["error", "io", "memory", "wire"], &["rmcp"]),
    ("toolrail-redis", &[], &["hyper"]),
    ("toolrail-json", &[], &["tokio"]),
    ("toolrail-memory", &[], &["mio"]),
    ("toolrail-sandbox", &[], &[]),
    ("toolrail-error", &["json"], &["tokio"]),
    ("toolrail-registry", &["error", "json", "caller"], &["mio", "hyper", "reqwest", "rmcp", "figment"]),
    ("toolrail-wire", &["error", "json", "memory"], &["hyper"]),
    ("toolrail-outbox", &["wire"], &["hyper"]),
    ("toolrail-process", &[], &["hyper"]),
    ("toolrail-transport", &["error", "json", "memory", "wire", "http", "io", "outbox", "process", "caller", "auth"], &["figment"]),
    ("toolrail-observe", &["error", "json", "caller", "registry"], &[]),
    ("toolrail-policy", &["redis", "error", "json", "caller", "auth", "registry"], &[]),
    ("toolrail-search", &["registry", "http"], &[]),
    ("toolrail-results", &["json", "memory", "registry"], &["hyper"]),
    ("toolrail-code", &["registry"], &["hyper"]),
    ("toolrail-agent", &["error", "json", "caller", "auth", "registry", "policy", "results", "search", "wire"], &[]),
    ("toolrail-mcp", &["error", "json", "caller", "auth", "registry", "transport"], &[]),
    ("toolrail-lock", &["registry"], &["mio"]),
    ("toolrail-credentials", &["config-model", "auth", "http"], &["figment"]),
    ("toolrail-local", &["config-model", "lock", "registry", "sandbox", "transport", "mcp"], &["figment"]),
    ("toolrail-openapi", &["error", "json", "caller", "auth", "registry", "http"], &[]),
    ("toolrail-gateway", &["redis", "error", "json", "caller", "auth", "registry", "transport", "mcp", "policy", "lock", "search"], &[]),
    (
        "toolrail-runtime",
        &["config", "caller", "auth", "credentials", "json", "memory", "lock", "local", "error", "registry", "transport", "observe", "search", "results", "code", "agent", "policy", "mcp", "openapi", "gateway"],
        &["clap", "console", "dialoguer", "indicatif", "rustyline"],
    ),
    ("toolrail-daemon", &["runtime", "config", "auth", "registry", "process", "socket"], &["clap", "console"]),
    // Beside the runtime and what is built on it, only the crates whose types appear in the runtime's API.
    ("toolrail", &["runtime", "connect", "daemon", "config", "auth", "registry", "edit"], &[]),
];

pub(super) fn check() -> anyhow::Result<()> {
    let mut problems = Vec::new();
    for package in cargo::published_packages()? {
        problems.extend(forbidden_dependencies(&package)?);
    }
    for package in cargo::workspace_packages()? {
        let source = package.manifest_path.with_file_name("src");
        let circles = Imports::read(&source)?.circles().into_iter();
        problems.extend(circles.map(|circle| format!("{} has {circle}", package.name)));
    }
    ensure!(
        problems.is_empty(),
        "the graph is broken:\n  {}",
        problems.join("\n  ")
    );
    Ok(())
}

fn forbidden_dependencies(package: &Package) -> anyhow::Result<Vec<String>> {
    let name = &package.name;
    let rule = RULES.iter().find(|(of, ..)| of == name);
    let (_, allowed, banned) =
        rule.with_context(|| format!("{name} has no rule in {}", file!()))?;
    let mut problems = Vec::new();
    for dependency in package.normal_dependencies() {
        let sibling = dependency.strip_prefix("toolrail-");
        if sibling.is_some_and(|sibling| !allowed.contains(&sibling)) {
            problems.push(format!("{name} depends on {dependency}"));
        }
    }
    let mut tree = cargo(&["tree", "--edges=normal", "--prefix=none", "--package", name]);
    let features = Vec::from_iter(package.shared_features()).join(",");
    let tree = cargo::output(tree.args(["--features", &features]))?;
    for banned in *banned {
        if tree
            .lines()
            .any(|line| line.split(' ').next() == Some(banned))
        {
            problems.push(format!(
                "{name} reaches {banned}: see `cargo tree -p {name} -i {banned}`"
            ));
        }
    }
    Ok(problems)
}
