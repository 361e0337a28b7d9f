//! Has the linker put the functions that most runs use next to each other.
//!
//! Linux maps a program's code 64 KiB at a time. Left where they are, those functions are spread over
//! two thirds of the binary, all of which then counts as resident and is mapped at each start.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// A function's symbol on each line, from `cargo xtask link-order`. One that matches nothing does no harm.
const ORDER: &str = "link-order.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={ORDER}");
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    let folder = variable("OUT_DIR");
    let script = Path::new(&folder).join("link-order.ld");
    let order = fs::read_to_string(ORDER)?;
    // A symbol ends in a hash, which changes with the compiler and the dependencies. Without it, a
    // name also matches every other instance of a generic function, so those come second.
    let unhashed = order.lines().filter_map(|symbol| symbol.rsplit_once("17h"));
    let unhashed = BTreeSet::from_iter(unhashed.map(|(name, _)| format!("{name}17h*")));
    let patterns = order.lines().chain(unhashed.iter().map(String::as_str));
    let sections = String::from_iter(
        patterns.map(|symbol| format!("*(.text.{symbol} .text.unlikely.{symbol})\n")),
    );
    fs::write(
        &script,
        format!("SECTIONS {{ .text.common : {{\n{sections}}} }} INSERT BEFORE .text;\n"),
    )?;
    let argument = format!("-T{}", script.display());
    if links_with(&argument, Path::new(&folder))? {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// lld and GNU ld take such a script. mold and gold do not, and then link as they would without it.
fn links_with(argument: &str, folder: &Path) -> io::Result<bool> {
    fs::write(folder.join("probe.rs"), "fn main() {}")?;
    let flags = variable("CARGO_ENCODED_RUSTFLAGS");
    let probe = Command::new(variable("RUSTC"))
        .arg(folder.join("probe.rs"))
        .arg("--out-dir")
        .arg(folder)
        .args(["--target", &variable("TARGET")])
        .args(flags.split_terminator('\x1f'))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg(format!("-Clink-arg={argument}"))
        .output()?;
    Ok(probe.status.success())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
