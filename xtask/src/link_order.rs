//! `cargo xtask link-order`: lists the functions that a call through the daemon or the gateway runs,
//! for the CLI's build script.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use regex::Regex;

use crate::cargo::{self, Binary, CLI};

const FILE: &str = "crates/cli/link-order.txt";
/// Parts of the benchmark: first what nearly every process does, then what many do.
const RUNS: [&str; 2] = [
    "small,old-client,stdio,daemon",
    "tls,http2,tls-client,team,sse,old-upstream",
];

pub(crate) fn run(binary: &Binary) -> anyhow::Result<()> {
    // Before the build, which may replace this file.
    let xtask = std::env::current_exe()?;
    // Not by a change of the profile, which would change every symbol's hash.
    let with_symbols = ["rustc", "--release", "--package", CLI, "--", "-Cstrip=none"];
    let binary = binary.or_built(&with_symbols)?;
    let mut known = HashSet::new();
    let mut text = String::new();
    for parts in RUNS {
        let folder = tempfile::tempdir()?;
        let traced = folder.path().join(CLI);
        let profile = folder.path().join("profile.%p");
        let valgrind = "valgrind --quiet --tool=callgrind --demangle=no --separate-recs=1 --compress-strings=no";
        let script = format!(
            "#!/bin/sh\nexec {valgrind} --callgrind-out-file={profile:?} {binary:?} \"$@\"\n"
        );
        fs::write(&traced, script)?;
        fs::set_permissions(&traced, fs::Permissions::from_mode(0o755))?;
        let bench = ["bench", "--smoke", "--only", parts, "--binary"];
        cargo::output(Command::new(&xtask).args(bench).arg(&traced))?;
        let mut symbols = Vec::from_iter(call_counts(folder.path())?);
        ensure!(!symbols.is_empty(), "{} has no symbols", binary.display());
        // Those of each call then share few pages. Coarsely, so that the list changes little from run to run.
        symbols.sort_by_key(|(_, calls)| Reverse(calls.checked_ilog10()));
        for (symbol, _) in symbols {
            if known.insert(symbol.clone()) {
                text += &(symbol + "\n");
            }
        }
    }
    fs::write(testkit::workspace().join(FILE), text)?;
    println!("{} functions are in {FILE}", known.len());
    Ok(())
}

/// How often each function of Rust or of the allocator was called, in a folder of profiles.
fn call_counts(folder: &Path) -> anyhow::Result<BTreeMap<String, u64>> {
    let call = Regex::new(r"(?m)^cfn=((?:_ZN|_R|_?mi_)\S+)\ncalls=(\d+)")?;
    let mut counts = BTreeMap::new();
    for file in fs::read_dir(folder)? {
        let profile = fs::read_to_string(file?.path())?;
        for found in call.captures_iter(&profile) {
            *counts.entry(found[1].to_owned()).or_default() += found[2].parse::<u64>()?;
        }
    }
    Ok(counts)
}
