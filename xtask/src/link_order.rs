//! `cargo xtask link-order`: lists the functions that a call through the daemon or the gateway runs,
//! for the CLI's build script.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use regex::Regex;

use crate::cargo::{self, Binary, CLI};

const FILE: &str = "crates/cli/link-order.txt";
/// Parts of the benchmark, each after those that more processes have in common with it.
const RUNS: [&str; 3] = [
    "daemon",
    "small,old-client,stdio",
    "tls,http2,tls-client,team,sse,old-upstream",
];
/// The run whose calls are the most common kind.
const PLAIN_RUN: usize = 1;
/// A function that is called this often is on the path of each call. Those come first of all, so
/// that a call touches few pages.
const HOT_CALLS: u64 = 300;

pub(crate) fn run(binary: &Binary) -> anyhow::Result<()> {
    // Before the build, which may replace this file.
    let xtask = std::env::current_exe()?;
    // Not by a change of the profile, which would change every symbol's hash.
    let with_symbols = ["rustc", "--release", "--package", CLI, "--", "-Cstrip=none"];
    let binary = binary.or_built(&with_symbols)?;
    let call = Regex::new(r"(?m)^cfn=((?:_ZN|_R|_?mi_)\S+)\ncalls=(\d+)")?;
    let mut functions = BTreeMap::<String, Usage>::new();
    for (run, parts) in RUNS.into_iter().enumerate() {
        for profile in profiles(&xtask, &binary, parts)? {
            // A command's functions come before the daemon's, since its start is most of its time.
            let group = (run, !profile.contains(" tools call "));
            for found in call.captures_iter(&profile) {
                let usage = functions.entry(found[1].to_owned());
                let usage = usage.or_insert(Usage {
                    group,
                    calls: [0; RUNS.len()],
                });
                usage.group = usage.group.min(group);
                usage.calls[run] += found[2].parse::<u64>()?;
            }
        }
    }
    ensure!(!functions.is_empty(), "{} has no symbols", binary.display());
    let mut functions = Vec::from_iter(functions);
    functions.sort_by_key(|(_, usage)| {
        let is_rare = usage.calls.iter().sum::<u64>() < HOT_CALLS;
        (usage.calls[PLAIN_RUN] < HOT_CALLS, is_rare, usage.group)
    });
    let lines = functions.iter().map(|(symbol, _)| format!("{symbol}\n"));
    fs::write(testkit::workspace().join(FILE), String::from_iter(lines))?;
    println!("{} functions are in {FILE}", functions.len());
    Ok(())
}

struct Usage {
    /// The first kind of process that calls it.
    group: (usize, bool),
    calls: [u64; RUNS.len()],
}

/// Callgrind's profile of each toolrail process that these parts of the benchmark start.
fn profiles(xtask: &Path, binary: &Path, parts: &str) -> anyhow::Result<Vec<String>> {
    let scripts = tempfile::tempdir()?;
    let profiles = tempfile::tempdir()?;
    let traced = scripts.path().join(CLI);
    let profile = profiles.path().join("%p");
    let valgrind =
        "valgrind --quiet --tool=callgrind --demangle=no --separate-recs=1 --compress-strings=no";
    let script =
        format!("#!/bin/sh\nexec {valgrind} --callgrind-out-file={profile:?} {binary:?} \"$@\"\n");
    fs::write(&traced, script)?;
    fs::set_permissions(&traced, fs::Permissions::from_mode(0o755))?;
    let bench = ["bench", "--smoke", "--only", parts, "--binary"];
    cargo::output(Command::new(xtask).args(bench).arg(&traced))?;
    let files = fs::read_dir(profiles.path())?;
    files
        .map(|file| Ok(fs::read_to_string(file?.path())?))
        .collect()
}
