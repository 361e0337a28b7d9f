//! Programs that other people wrote, pinned in `peers/`, and installed on first use.
//!
//! They live under `$TOOLRAIL_PEERS`, else `target/peers`. nginx, Redis and promtool are the machine's own
//! where it has them, else conda-forge's or Debian's. A peer that cannot be had fails the test.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub use crate::install::{cargo_program, npm_packages, root, virtual_environment};
use crate::install::{find, from_conda_forge, install_with, installed, program};
use crate::{Cmd, Server, Transport, asset, eventually, free_port};

/// Installs, ahead of time, whatever the tests would install on first use.
pub fn install_all() {
    npm();
    python();
    nginx_program();
    redis_program();
    promtool();
    gitea_program();
    django();
    playwright();
    mcp_app();
    sequential_thinking_command();
    editor_commands();
}

/// The folder that holds `node_modules`. A script elsewhere loads a package with
/// `createRequire(folder + "/")`.
pub fn npm() -> PathBuf {
    let pins = include_str!("../peers/package-lock.json");
    installed("npm", pins, |folder| {
        fs::create_dir_all(folder).expect("make the npm folder");
        fs::write(
            folder.join("package.json"),
            include_str!("../peers/package.json"),
        )
        .expect("write a manifest");
        fs::write(folder.join("package-lock.json"), pins).expect("write a lock file");
        let npm = program("npm", "Node.js 20 or later");
        install_with(
            Cmd::new([npm])
                .args(["ci", "--ignore-scripts", "--no-audit"])
                .current_dir(folder),
        );
    })
}

/// The folder whose `node_modules` has `playwright-core`, which drives the machine's own Chromium.
pub fn playwright() -> PathBuf {
    npm_packages("playwright", &["playwright-core@1.64.1"])
}

/// Chromium, from `PATH`.
#[track_caller]
pub fn chromium() -> String {
    let other = ["chromium-browser", "google-chrome"]
        .into_iter()
        .find_map(find);
    find("chromium")
        .or(other)
        .unwrap_or_else(|| program("chromium", "Chromium"))
}

/// The folder with a real MCP App, `mcp-system-monitor-server`, and the official host library.
pub fn mcp_app() -> PathBuf {
    let packages = [
        "@modelcontextprotocol/client@2.6.0",
        "@modelcontextprotocol/ext-apps@2.2.0",
        "@modelcontextprotocol/server-system-monitor@2.0.3",
    ];
    npm_packages("mcp-app", &packages)
}

/// The script behind one of the npm packages' commands, such as `conformance`, to give to `node`.
pub fn npm_script(name: &str) -> String {
    npm()
        .join("node_modules/.bin")
        .join(name)
        .display()
        .to_string()
}

/// A Node of version 22 or later: the machine's, else conda-forge's.
pub fn node_22() -> String {
    let check = "process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)";
    let own = program("node", "Node.js 20 or later");
    if Cmd::new([&own, "-e", check]).run().status.success() {
        return own;
    }
    from_conda_forge("node", "nodejs=22")
}

/// An interpreter that has PyPI's `mcp`.
pub fn python() -> String {
    python_program("python")
}

/// A program from the same environment: `mcp-server-git`, `ruff` or `mypy`.
pub fn python_program(name: &str) -> String {
    let folder = virtual_environment("python", include_str!("../peers/requirements.txt"));
    folder.join("bin").join(name).display().to_string()
}

/// The command for `@modelcontextprotocol/server-everything` on stdio.
pub fn everything_command() -> Vec<String> {
    vec![
        "node".into(),
        npm_script("mcp-server-everything"),
        "stdio".into(),
    ]
}

/// `@modelcontextprotocol/server-everything`, listening on HTTP or SSE.
#[track_caller]
pub fn everything(transport: Transport) -> Server {
    let (mode, path) = match transport {
        Transport::Http => ("streamableHttp", "/mcp"),
        Transport::Sse => ("sse", "/sse"),
        Transport::Stdio => {
            panic!("a stdio server is started by its client: use everything_command")
        }
    };
    let command = Cmd::new(["node", &npm_script("mcp-server-everything"), mode]).env("PORT", "0");
    listen_with_node(command).at_path(path)
}

/// The command for `@modelcontextprotocol/server-filesystem` over `folder`.
pub fn filesystem_command(folder: &Path) -> Vec<String> {
    vec![
        "node".into(),
        npm_script("mcp-server-filesystem"),
        folder.display().to_string(),
    ]
}

/// The command for PyPI's `mcp-server-git` over `repository`.
pub fn git_command(repository: &Path) -> Vec<String> {
    vec![
        python_program("mcp-server-git"),
        "--repository".into(),
        repository.display().to_string(),
    ]
}

/// The command for `@modelcontextprotocol/server-sequential-thinking`, whose state is in its process alone.
pub fn sequential_thinking_command() -> Vec<String> {
    let package = "@modelcontextprotocol/server-sequential-thinking@2026.8.31";
    let script = npm_packages("thinking", &[package])
        .join("node_modules/.bin/mcp-server-sequential-thinking");
    vec!["node".into(), script.display().to_string()]
}

/// The commands for Claude Code and for Codex. Run them only with no network and a scratch home.
pub fn editor_commands() -> [Vec<String>; 2] {
    let packages = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.3"];
    let modules = npm_packages("editors", &packages).join("node_modules");
    [
        "@anthropic-ai/claude-code/cli-wrapper.cjs",
        "@openai/codex/bin/codex.js",
    ]
    .map(|script| vec!["node".into(), modules.join(script).display().to_string()])
}

/// The command for mcporter, with the Node that it needs.
pub fn mcporter_command() -> Vec<String> {
    let script = npm_packages("mcporter", &["mcporter@0.12.3"]).join("node_modules/.bin/mcporter");
    vec![
        from_conda_forge("node", "nodejs=24"),
        script.display().to_string(),
    ]
}

/// The value of `NODE_OPTIONS` that holds every listener of a Node program to loopback.
pub fn loopback_node_options() -> String {
    format!("--require {:?}", asset("scripts/loopback.cjs"))
}

/// Starts a Node server, held to loopback, and waits for its first listener. It ends with the test process.
///
/// The URL is `http://127.0.0.1:PORT`, plus the path in `globalThis.endpointPath` if the script sets one.
#[track_caller]
pub fn listen_with_node(command: Cmd) -> Server {
    let options = format!("--require {:?}", asset("scripts/attended.cjs"));
    command.env("NODE_OPTIONS", options).listen()
}

/// Redis (or Valkey) on `port`, with nothing kept on disk. The URL is `redis://127.0.0.1:PORT`.
#[track_caller]
pub fn redis_on(port: u16) -> Server {
    redis_with(port, &[])
}

/// [`redis_on`] with further settings, such as `["--requirepass", "secret"]`.
#[track_caller]
pub fn redis_with(port: u16, settings: &[&str]) -> Server {
    let binary = redis_program();
    let process = Cmd::new([
        &binary,
        "--bind",
        "127.0.0.1",
        "--port",
        &port.to_string(),
        "--save",
        "",
    ])
    .args(settings)
    .spawn();
    process.wait_for_stdout("Ready to accept connections");
    Server::new(process, format!("redis://127.0.0.1:{port}"))
}

/// nginx as a round-robin, keep-alive proxy for `/mcp` and all else, in front of these loopback ports.
///
/// It keeps its files in `folder`, and runs as one process.
#[track_caller]
pub fn nginx(folder: &Path, upstream_ports: &[u16]) -> Server {
    let port = free_port();
    let mut process = nginx_command(folder, port, upstream_ports, &Nginx::default()).spawn();
    eventually("nginx to listen", || {
        assert!(
            process.status().is_none(),
            "nginx stopped: {}",
            process.stderr()
        );
        TcpStream::connect(("127.0.0.1", port)).ok()
    });
    Server::new(process, format!("http://127.0.0.1:{port}/mcp"))
}

/// How an nginx differs from that of [`nginx`].
#[derive(Debug, Default)]
pub struct Nginx {
    /// Two workers, each with its own listening socket.
    pub has_two_workers: bool,
    /// TLS towards clients.
    pub is_tls: bool,
    /// TLS towards the upstreams.
    pub is_upstream_tls: bool,
    /// Added to its `server` block.
    pub directives: String,
}

/// Writes the configuration for [`nginx`] and gives the command that runs it.
pub fn nginx_command(folder: &Path, port: u16, upstream_ports: &[u16], nginx: &Nginx) -> Cmd {
    let (processes, sockets) = if nginx.has_two_workers {
        ("worker_processes 2;", "reuseport")
    } else {
        ("master_process off;", "")
    };
    let listen = [sockets, if nginx.is_tls { "ssl" } else { "" }].join(" ");
    let scheme = if nginx.is_upstream_tls {
        "https"
    } else {
        "http"
    };
    let servers = String::from_iter(
        upstream_ports
            .iter()
            .map(|port| format!("server 127.0.0.1:{port}; ")),
    );
    let config = include_str!("../peers/nginx.conf")
        .replace("@PROCESSES@", processes)
        .replace("@LISTEN@", &listen)
        .replace("@DIRECTIVES@", &nginx.directives)
        .replace("@SCHEME@", scheme)
        .replace("@SERVERS@", &servers)
        .replace("@PORT@", &port.to_string());
    fs::write(folder.join("nginx.conf"), config).expect("write nginx.conf");
    Cmd::new([&nginx_program(), "-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder)
}

/// Prometheus's `promtool`.
#[track_caller]
pub fn promtool() -> String {
    if let Some(own) = find("promtool") {
        return own;
    }
    let script = include_str!("../peers/promtool.sh");
    let folder = installed("promtool", script, |folder| {
        program(
            "apt-get",
            "promtool from Prometheus by hand, as only Debian's can be fetched",
        );
        fs::create_dir_all(folder).expect("make the promtool folder");
        install_with(Cmd::new(["sh", "-c", script]).current_dir(folder));
    });
    folder.join("usr/bin/promtool").display().to_string()
}

/// The FastAPI application in `scripts/rest_api.py`.
#[track_caller]
pub fn fastapi() -> Server {
    Cmd::new([python(), asset("scripts/rest_api.py")]).listen()
}

/// Django OAuth Toolkit, with an MCP server that demands its tokens. Its client `machine` has `secret`.
#[track_caller]
pub fn django_issuer(secret: &str) -> Server {
    Cmd::new([django().join("bin/python")])
        .args([&asset("scripts/django_issuer.py"), secret])
        .listen()
}

fn django() -> PathBuf {
    virtual_environment("django", include_str!("../peers/django-requirements.txt"))
}

/// Gitea, with its data in `folder` and one user, whose login is [`GITEA_LOGIN`].
#[track_caller]
pub fn gitea(folder: &Path) -> Server {
    let port = free_port();
    let config = include_str!("../peers/gitea.ini").replace("@PORT@", &port.to_string());
    fs::write(folder.join("app.ini"), config).expect("write app.ini");
    let mut argv = vec![gitea_program()];
    // Gitea does not run as root. Its copy is within reach of another user, wherever the peers are.
    if fs::metadata(folder).is_ok_and(|folder| folder.uid() == 0) {
        fs::copy(&argv[0], folder.join("gitea")).expect("copy gitea");
        let chown = Cmd::new(["chown", "-R", "65534:65534"]).arg(folder);
        chown.run().success();
        let as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups ./gitea";
        argv = as_nobody.split(' ').map(String::from).collect();
    }
    let gitea = |words: &str| {
        let command = Cmd::new(&argv).clean_env().current_dir(folder);
        let command = command.env("HOME", folder).env("GITEA_WORK_DIR", folder);
        let command = command.arg("--config").arg(folder.join("app.ini"));
        command.args(words.split(' '))
    };
    gitea("migrate").run().success();
    let (user, password) = GITEA_LOGIN.split_once(':').expect("a login has a colon");
    let account = format!("--username {user} --password {password} --email a@example.com");
    let create = gitea(&format!("admin user create --admin {account}"));
    create.run().success();
    let process = gitea("web").spawn();
    process.wait_for_stdout("Starting new Web server");
    eventually("Gitea to listen", || {
        TcpStream::connect(("127.0.0.1", port)).ok()
    });
    Server::new(process, format!("http://127.0.0.1:{port}"))
}

/// `USER:PASSWORD` at [`gitea`].
pub const GITEA_LOGIN: &str = "tester:tester-password";

fn gitea_program() -> String {
    from_conda_forge("gitea", "gitea=1.25.5")
}

fn redis_program() -> String {
    let own = find("redis-server").or_else(|| find("valkey-server"));
    own.unwrap_or_else(|| from_conda_forge("redis-server", "redis-server"))
}

fn nginx_program() -> String {
    find("nginx").unwrap_or_else(|| from_conda_forge("nginx", "nginx"))
}
