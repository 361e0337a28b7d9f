//! Finds other people's programs, or installs them from their registries.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{Cmd, workspace};

/// Where peers are installed.
pub fn root() -> PathBuf {
    std::env::var_os("TOOLRAIL_PEERS")
        .map_or_else(|| workspace().join("target/peers"), PathBuf::from)
}

/// The folder whose `node_modules` has these `name@version` packages, which only one task needs.
pub fn npm_packages(name: &str, packages: &[&str]) -> PathBuf {
    installed(name, &packages.join(" "), |folder| {
        let npm = program("npm", "Node.js 20 or later");
        let install = Cmd::new([
            &npm,
            "install",
            "--ignore-scripts",
            "--no-audit",
            "--prefix",
        ]);
        install_with(install.arg(folder).args(packages));
    })
}

/// A virtual environment of its own for these requirements.
pub fn virtual_environment(name: &str, requirements: &str) -> PathBuf {
    installed(name, requirements, |folder| {
        install_with(
            Cmd::new([&program("python3", "Python 3.11 or later"), "-m", "venv"]).arg(folder),
        );
        let list = folder.join("requirements.txt");
        fs::write(&list, requirements).expect("write the requirements");
        install_with(
            Cmd::new([folder.join("bin/pip")])
                .args(["install", "--requirement"])
                .arg(list),
        );
    })
}

/// The program of a `name@version` crate from crates.io, without its optional features.
pub fn cargo_program(name: &str, package: &str) -> PathBuf {
    let folder = installed(name, package, |folder| {
        let install = Cmd::new([
            env!("CARGO"),
            "install",
            "--locked",
            "--no-default-features",
        ]);
        install_with(install.arg("--root").arg(folder).arg(package));
    });
    folder.join("bin").join(name)
}

pub(crate) fn from_conda_forge(name: &str, package: &str) -> String {
    let folder = installed(name, package, |folder| {
        let Some(micromamba) = find("micromamba") else {
            panic!("{name} is needed: install {package}, or micromamba, which can fetch it")
        };
        let create = Cmd::new([&micromamba, "create", "--yes", "--channel", "conda-forge"]);
        install_with(create.arg("--prefix").arg(folder).arg(package));
    });
    let program = ["sbin", "bin"].map(|bin| folder.join(bin).join(name));
    let program = program
        .iter()
        .find(|file| file.is_file())
        .expect("the package has the program");
    program.display().to_string()
}

#[track_caller]
pub(crate) fn program(name: &str, package: &str) -> String {
    let Some(path) = find(name) else {
        panic!("{name} is not on PATH: install {package}")
    };
    path
}

pub(crate) fn find(name: &str) -> Option<String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain([PathBuf::from("/usr/sbin")]);
    let found = folders
        .map(|folder| folder.join(name))
        .find(|file| file.is_file());
    found.map(|file| file.display().to_string())
}

/// Runs `install` once for these pins, while other threads and processes wait. New pins get a new folder,
/// so that nothing changes under a test that is running.
pub(crate) fn installed(name: &str, pins: &str, install: impl FnOnce(&Path)) -> PathBuf {
    let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(pins);
    let folder = root().join(format!("{name}-{digest:016x}"));
    let folder = std::path::absolute(folder).expect("resolve the peers folder");
    fs::create_dir_all(root()).expect("make the peers folder");
    let lock = File::create(folder.with_extension("lock")).expect("create a lock file");
    lock.lock().expect("take the lock");
    let stamp = folder.join(".installed");
    if !stamp.exists() {
        let _ = fs::remove_dir_all(&folder);
        install(&folder);
        fs::write(stamp, "").expect("mark the installation as whole");
    }
    folder
}

#[track_caller]
pub(crate) fn install_with(command: Cmd) {
    command.time_limit(Duration::from_secs(900)).run().success();
}
