//! One MCP endpoint in front of a runtime, for clients of every revision.
//!
//! ```no_run
//! use toolrail_config::Transport;
//! use toolrail_runtime::{Runtime, gateway::Gateway};
//!
//! # async fn serve() -> Result<(), toolrail_runtime::Error> {
//! let runtime = Runtime::builder().config_file("toolrail.yaml").start().await?;
//! let endpoint = Gateway::new(runtime.clone())
//!     .listen("127.0.0.1", 9001, Transport::StreamableHttp)
//!     .await?;
//! println!("{}", endpoint.url());
//! endpoint.stop().await;
//! runtime.shutdown().await;
//! # Ok(())
//! # }
//! ```

mod backend;
mod following;
mod operations;
mod people;
mod probe;

use std::sync::Arc;

use tokio::runtime::Handle;
use toolrail_auth::Caller;
use toolrail_config::{Config, Transport};
use toolrail_gateway::{Backend, RedisStore};
pub use toolrail_mcp::server::Listening;
use toolrail_mcp::server::{McpHandler, resolve};
pub use toolrail_transport::server::HttpService;
use toolrail_transport::server::{self, Options};
use wildmatch::WildMatch;

use self::backend::{OnlyTools, Views, certificate, seal};
use crate::{Error, Runtime, managed};

/// Serves a runtime's views. It reads `gateway` and `limits` from the runtime's config, and never
/// shuts the runtime down.
#[derive(Debug)]
#[must_use]
pub struct Gateway {
    views: Views,
    stateless_http: bool,
    json_response: bool,
    caller: Caller,
    workers: Vec<Handle>,
}

impl Gateway {
    /// A gateway for the runtime's default view, and on HTTP for each agent's too.
    pub fn new(runtime: Runtime) -> Self {
        Self {
            views: Views::new(runtime),
            stateless_http: false,
            json_response: false,
            caller: Caller::anonymous(),
            workers: Vec::new(),
        }
    }

    /// Serves this agent's view, and no other.
    pub fn agent(mut self, name: impl Into<String>) -> Self {
        self.views.agent = Some(name.into());
        self
    }

    /// Serves only the tools with these names or `*` globs, and no resource or prompt. With none it serves everything.
    pub fn only_tools(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names = Vec::from_iter(names.into_iter().map(|name| WildMatch::new(&name.into())));
        self.views.only_tools = (!names.is_empty()).then(|| Arc::new(OnlyTools(names)));
        self
    }

    /// Offers `search_tools`, `describe_tool` and `call_tool` in place of the whole list.
    pub fn search(mut self, on: bool) -> Self {
        self.views.front.search = on;
        self
    }

    /// Offers `search_tools`, `describe_tool` and `run_code` in place of the whole list.
    #[cfg(feature = "code")]
    pub fn code(mut self, on: bool) -> Self {
        self.views.front.scripts = on.then(Default::default);
        self
    }

    /// Opens no session on streamable HTTP. Old clients then get no questions and no changes.
    pub fn stateless_http(mut self, on: bool) -> Self {
        self.stateless_http = on;
        self
    }

    /// Answers every call with one JSON body, which leaves out progress and log messages.
    pub fn json_response(mut self, on: bool) -> Self {
        self.json_response = on;
        self
    }

    /// Who the client on stdio is. On HTTP each request says that itself.
    pub fn caller(mut self, caller: Caller) -> Self {
        self.caller = caller;
        self
    }

    /// Shares out the connections of [`listen`](Self::listen) among these tokio runtimes. They must
    /// run until the [`Runtime`] has shut down, since a call may start a provider on any of them.
    pub fn workers(mut self, workers: Vec<Handle>) -> Self {
        self.workers = workers;
        self
    }

    /// Lets in only the holder of `key`, as an admin, whatever `gateway.auth` says. For a console on one's own machine.
    pub fn admin_key(mut self, key: &str) -> Self {
        self.views.admin_key = Some(key.into());
        self
    }

    /// Starts serving streamable HTTP and SSE. The URL names `/sse` if `transport` is SSE, and else
    /// `/mcp`. Port 0 picks a free port.
    ///
    /// # Errors
    /// If the address cannot be listened on, or others could reach it while `gateway.auth` is unset.
    pub async fn listen(
        mut self,
        host: &str,
        port: u16,
        transport: Transport,
    ) -> Result<Listening, Error> {
        let failed = |error| Error::config(format!("cannot listen on {host}:{port}: {error}"));
        let address = resolve(host, port).await.map_err(failed)?;
        let tls = self
            .views
            .runtime
            .config()
            .gateway
            .tls
            .as_ref()
            .map(certificate);
        self.views.tls = Some(tls.transpose()?.map(Arc::new));
        let url = self.views.url.clone();
        let service = self.http_service(address.ip().is_loopback(), "").await?;
        let listening = Listening::bind(address, service).await.map_err(failed)?;
        url.get_or_init(|| listening.url().into());
        Ok(listening.with_sse_url(transport == Transport::Sse))
    }

    /// The same endpoints as a `tower::Service`, for an application that mounts them under
    /// `base_path`, such as `/tools` or `""`.
    ///
    /// # Errors
    /// If `gateway.auth` is unset, since only the application knows who can reach it.
    pub async fn service(self, base_path: &str) -> Result<HttpService, Error> {
        if self.views.runtime.config().gateway.tls.is_some() {
            tracing::warn!("gateway.tls has no effect where an application has the listener");
        }
        self.http_service(false, base_path).await
    }

    /// Serves the client on standard input and output, until it closes the input or `stop` is
    /// ready. Calls in flight then get `limits.shutdown_timeout` to finish.
    ///
    /// # Errors
    /// If there is no view to serve, or a stream fails other than by being closed.
    pub async fn serve_stdio(mut self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let (handler, options) = self.for_one_client()?;
        let served = server::serve_stdio(handler, self.caller, options, stop).await;
        served.map_err(|error| Error::unavailable(format!("cannot serve on stdio: {error}")))
    }

    /// The same on any pair of streams.
    ///
    /// # Errors
    /// As for [`serve_stdio`](Self::serve_stdio).
    pub async fn serve_pipe(
        mut self,
        input: impl tokio::io::AsyncRead + Unpin,
        output: impl tokio::io::AsyncWrite + Unpin,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let (handler, options) = self.for_one_client()?;
        let served = server::serve_pipe(input, output, handler, self.caller, options, stop).await;
        served.map_err(|error| Error::unavailable(format!("cannot serve the client: {error}")))
    }

    fn for_one_client(&mut self) -> Result<(Arc<McpHandler>, Options), Error> {
        self.views.is_stdio = true;
        let config = self.views.runtime.config();
        self.views.runtime.system().host.open_audit_log()?;
        let view = self.views.find(None)?;
        let handler = McpHandler::new(view.agent.unwrap_or_default(), view.service, seal(&config));
        Ok((
            Arc::new(handler.events(self.views.events())),
            self.options(&config),
        ))
    }

    async fn http_service(mut self, loopback: bool, base_path: &str) -> Result<HttpService, Error> {
        let system = self.views.runtime.system().clone();
        // Held until the hook is added, so that no reload can pass unseen.
        let mut hooks = system.hooks.lock().await;
        let config = self.views.runtime.config();
        system.host.open_audit_log()?;
        let mut options = self.options(&config);
        options.base_path = base_path.into();
        options.workers = self.workers;
        options.tls = self.views.tls.clone().flatten();
        if let Some(url) = &config.gateway.sessions {
            let store = RedisStore::new(url.expose()).map_err(|error| {
                Error::config(format!("gateway.sessions: cannot use {url}: {error}"))
            })?;
            options.session_store = Some(self.views.sessions.insert(Arc::new(store)).clone());
        }
        if self.views.agent.is_some() {
            self.views.find(None)?;
        }
        self.views.loopback = loopback;
        let mut settings = self.views.settings(&config, &system.authenticator.load())?;
        settings.base_path = base_path.into();
        let gateway = Arc::new(toolrail_gateway::Gateway::new(self.views, settings));
        hooks.add(gateway.clone());
        let service = HttpService::new(gateway.clone(), options);
        let count = &gateway.backend().session_count;
        count.get_or_init(|| service.session_count());
        Ok(service)
    }

    fn options(&self, config: &Config) -> Options {
        let mut options = managed::server_options("toolrail", &config.limits);
        options.stateless = self.stateless_http;
        options.json_response = self.json_response;
        options
    }
}
