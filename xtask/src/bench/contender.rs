//! The proxies under comparison: how each is started, and what it has used.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use testkit::peers::Nginx;
use testkit::{Cmd, Era, Process, Sandbox, Server, WAIT_TIMEOUT, peers};

use super::certificate::Certificate;
use super::setup::Setup;
use super::workload::{Route, Tool, Workload};
use crate::caller::{Address, Caller};

pub(crate) const FASTMCP: &str = "fastmcp==4.2.10";
const MCP_PROXY: &str = "mcp-proxy==0.13.0";
/// Another project of the same name, which is built on tower.
const RUST_MCP_PROXY: &str = "mcp-proxy@0.6.0";

/// Starts upstreams: this same program, under its hidden task.
#[derive(Debug)]
pub(super) struct Upstreams {
    pub(super) program: PathBuf,
    pub(super) certificate: Arc<Certificate>,
}

/// An upstream that a proxy can be pointed at.
#[derive(Debug)]
pub(super) struct Upstream {
    /// Always there, since nginx can reach nothing else.
    server: Server,
    /// What the others start instead, on [`Route::Stdio`].
    command: Option<Vec<String>>,
    certificate: Arc<Certificate>,
}

#[derive(Debug)]
pub(super) enum Contender {
    Nginx,
    Toolrail {
        name: &'static str,
        binary: PathBuf,
    },
    /// With the program that runs the [forwarder](super::forwarder).
    Hyper(PathBuf),
    /// With its virtual environment.
    FastMcp(PathBuf),
    /// With its virtual environment.
    McpProxy(PathBuf),
    /// With its program.
    RustMcpProxy(PathBuf),
}

/// A contender that has answered a call.
pub(super) struct Running {
    /// Its program's, for errors.
    pub(super) name: &'static str,
    pub(super) address: Address,
    /// From launch to that answer.
    pub(super) startup: Duration,
    process: Process,
    /// nginx's, whose work is part of its own.
    workers: Vec<u32>,
    _folder: Sandbox,
}

impl Upstreams {
    pub(super) fn command(&self, flags: &[&str]) -> Vec<String> {
        let program = self.program.display().to_string();
        [&program, "upstream"]
            .iter()
            .chain(flags)
            .map(|&word| word.to_owned())
            .collect()
    }

    pub(super) fn start(&self, route: Route, flags: &[&str]) -> Upstream {
        let folder = self.certificate.folder().to_string_lossy();
        let for_route: &[&str] = match route {
            Route::Http | Route::Stdio => &[],
            Route::LegacyHttp => &["--legacy"],
            Route::Https => &["--tls", &folder],
            Route::Http2 => &["--tls", &folder, "--http2"],
        };
        Upstream {
            server: Cmd::new(self.command(flags)).args(for_route).listen(),
            command: (route == Route::Stdio).then(|| self.command(&["--stdio"])),
            certificate: self.certificate.clone(),
        }
    }
}

impl Upstream {
    pub(super) fn url(&self) -> &str {
        self.server.url()
    }

    fn is_tls(&self) -> bool {
        self.url().starts_with("https:")
    }

    /// Its entry among toolrail's `mcp_clients`.
    fn entry(&self) -> Value {
        match &self.command {
            Some(command) => json!({"command": command}),
            None if self.is_tls() => json!({
                "url": self.url(),
                "transport_options": {"tls": {"ca": self.certificate.cert()}},
            }),
            None => json!({"url": self.url()}),
        }
    }
}

impl Contender {
    /// Installs the other proxies.
    pub(super) fn peers() -> [Self; 3] {
        [
            Self::FastMcp(peers::virtual_environment("fastmcp", FASTMCP)),
            Self::McpProxy(peers::virtual_environment("mcp-proxy", MCP_PROXY)),
            Self::RustMcpProxy(peers::cargo_program("mcp-proxy", RUST_MCP_PROXY)),
        ]
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Nginx => "nginx",
            Self::Toolrail { name, .. } => name,
            Self::Hyper(_) => "bare hyper",
            Self::FastMcp(_) => "fastmcp",
            Self::McpProxy(_) => "mcp-proxy (PyPI)",
            Self::RustMcpProxy(_) => "mcp-proxy (crates.io)",
        }
    }

    /// Whether it is measured in every set-up.
    pub(super) fn is_native(&self) -> bool {
        matches!(self, Self::Nginx | Self::Toolrail { .. })
    }

    /// The era in which to call it for this workload, or nothing where it cannot do the work.
    pub(super) fn era_for(&self, workload: &Workload) -> Option<Era> {
        match self {
            // It translates nothing, so the client must speak as the upstream does.
            Self::Nginx if workload.route == Route::LegacyHttp => Some(Era::Legacy),
            Self::Nginx | Self::Toolrail { .. } => Some(workload.client),
            _ if workload.setup != Setup::Default => None,
            Self::Hyper(_) => (workload.route == Route::Http && workload.tool != Tool::Streamed)
                .then_some(workload.client),
            Self::FastMcp(_) => (matches!(workload.route, Route::Http | Route::Stdio)
                && workload.tool != Tool::Streamed)
                .then_some(workload.client),
            Self::McpProxy(_) => (workload.route == Route::Stdio).then_some(Era::Legacy),
            Self::RustMcpProxy(_) => (workload.route == Route::LegacyHttp).then_some(Era::Legacy),
        }
    }

    pub(super) async fn start(
        &self,
        upstream: &Upstream,
        era: Era,
        setup: Setup,
    ) -> anyhow::Result<Running> {
        let certificate = &upstream.certificate;
        let mut address = setup.address(certificate)?;
        let port_text = address.port.to_string();
        let folder = Sandbox::new("");
        let target = upstream
            .command
            .clone()
            .unwrap_or_else(|| vec![upstream.server.url().to_owned()]);
        let command = match self {
            Self::Nginx => {
                return Running::nginx(upstream, setup.nginx(certificate), address, era).await;
            }
            Self::Toolrail { binary, .. } => {
                let mut config = setup.config(certificate);
                config["mcp_clients"] = json!({"upstream": upstream.entry()});
                return Running::serve(binary, &config, setup.flags(), address, era).await;
            }
            Self::Hyper(program) => folder.program([program]).args([
                "forwarder",
                &port_text,
                &upstream.server.port().to_string(),
            ]),
            Self::FastMcp(environment) => {
                let script = testkit::workspace().join("xtask/src/bench/fastmcp_proxy.py");
                folder
                    .program([environment.join("bin/python"), script])
                    .arg(port_text)
                    .args(target)
            }
            Self::McpProxy(environment) => folder
                .program([environment.join("bin/mcp-proxy")])
                .args([
                    "--host",
                    "127.0.0.1",
                    "--port",
                    &port_text,
                    "--log-level",
                    "WARNING",
                    "--",
                ])
                .args(target),
            Self::RustMcpProxy(program) => {
                (address.path, address.prefix) = (Some("/"), "up_");
                let config = format!(
                    r#"proxy = {{ name = "peer", separator = "_", listen = {{ host = "127.0.0.1", port = {port_text} }} }}
                    observability.log_level = "warn"
                    backends = [{{ name = "up", transport = "http", url = "{}" }}]"#,
                    upstream.url()
                );
                let config = folder.write("proxy.toml", config);
                folder.program([program]).arg("--config").arg(config)
            }
        };
        Running::launch(self.name(), command, folder, address, era).await
    }
}

impl Running {
    /// `toolrail serve` with default settings over these `mcp_clients`.
    pub(super) async fn toolrail(binary: &Path, clients: Value, era: Era) -> anyhow::Result<Self> {
        Self::with_config(binary, &json!({"mcp_clients": clients}), era).await
    }

    pub(super) async fn with_config(
        binary: &Path,
        config: &Value,
        era: Era,
    ) -> anyhow::Result<Self> {
        let address = Address {
            port: testkit::free_port(),
            ..Address::default()
        };
        Self::serve(binary, config, &[], address, era).await
    }

    pub(super) async fn nginx(
        upstream: &Upstream,
        mut nginx: Nginx,
        address: Address,
        era: Era,
    ) -> anyhow::Result<Self> {
        if upstream.is_tls() {
            nginx.is_upstream_tls = true;
            nginx.directives += &format!(
                "proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_name localhost; \
                 proxy_ssl_trusted_certificate {:?};",
                upstream.certificate.cert()
            );
        }
        let folder = Sandbox::new("");
        let command = peers::nginx_command(
            folder.path(),
            address.port,
            &[upstream.server.port()],
            &nginx,
        );
        let mut running = Self::launch("nginx", command, folder, address, era).await?;
        if nginx.has_two_workers {
            running.workers = testkit::eventually("both workers", || {
                Some(testkit::descendants(running.pid())).filter(|workers| workers.len() == 2)
            });
        }
        Ok(running)
    }

    async fn serve(
        binary: &Path,
        config: &Value,
        flags: &[&str],
        address: Address,
        era: Era,
    ) -> anyhow::Result<Self> {
        let folder = Sandbox::new(binary);
        folder.config(config);
        let command = folder.command(["serve", "--port", &address.port.to_string()]);
        Self::launch("toolrail", command.args(flags), folder, address, era).await
    }

    async fn launch(
        name: &'static str,
        command: Cmd,
        folder: Sandbox,
        address: Address,
        era: Era,
    ) -> anyhow::Result<Self> {
        let launched = Instant::now();
        let mut process = command.spawn();
        while TcpStream::connect(("127.0.0.1", address.port)).is_err() {
            if process.status().is_some() || launched.elapsed() > WAIT_TIMEOUT {
                bail!("{name} never listened:\n{}", process.stderr());
            }
            // Finer than tokio's timer, and in proportion, so that polling takes no core from a slow starter.
            std::thread::sleep((launched.elapsed() / 100).max(Duration::from_micros(100)));
        }
        let first_call = async {
            Tool::Echo
                .call(&mut Caller::connect_to(&address, era).await?)
                .await
        };
        super::load::bounded(Duration::ZERO, first_call)
            .await
            .with_context(|| format!("{name}'s stderr:\n{}", process.stderr()))?;
        Ok(Self {
            name,
            address,
            startup: launched.elapsed(),
            workers: Vec::new(),
            process,
            _folder: folder,
        })
    }

    /// User and system time so far, of all its threads and workers.
    pub(super) fn cpu(&self) -> anyhow::Result<Duration> {
        let workers = self.workers.iter().copied();
        workers.chain([self.pid()]).map(cpu_time).sum()
    }

    pub(super) fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub(super) fn resident_mib(&self) -> f64 {
        let all = self.workers.iter().copied().chain([self.pid()]);
        all.map(testkit::resident_kib).sum::<u64>() as f64 / 1024.0
    }
}

fn cpu_time(pid: u32) -> anyhow::Result<Duration> {
    /// Linux reports these times in hundredths of a second on every architecture.
    const TICK: Duration = Duration::from_millis(10);
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let times: Vec<u32> = after_name
        .split_whitespace()
        .skip(11)
        .take(2)
        .flat_map(str::parse)
        .collect();
    ensure!(times.len() == 2, "no CPU times in {stat:?}");
    Ok(TICK * (times[0] + times[1]))
}
