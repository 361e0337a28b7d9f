//! The running system behind a [`Runtime`](crate::Runtime): which generation is in force, and how
//! it starts and stops.

mod announcer;
mod client;
mod discovery;
mod generation;
mod hooks;
mod host;
mod lease;
mod parts;
mod plan;
mod policies;
mod reload;
mod relock;
mod routers;
mod scope;
mod server;
mod stack;

pub(crate) use client::Client;
pub(crate) use generation::Generation;
#[cfg(feature = "gateway")]
pub(crate) use hooks::{Commit, ReloadHook};
pub(crate) use host::Host;
pub(crate) use parts::Parts;
pub(crate) use plan::taken_tools;
pub(crate) use routers::ViewRouter;
pub(crate) use scope::Scope;
pub use scope::points_at;

use std::collections::BTreeSet;
use std::sync::Arc;

use arc_swap::{ArcSwap, ArcSwapOption};
use futures_util::FutureExt;
use tokio::sync::{Mutex, watch};
use tokio_util::task::TaskTracker;
use toolrail_config::Config;
use toolrail_memory::{MESSAGES, default_limit};
use toolrail_registry::{CallContext, CallError, ErrorKind};

use self::{hooks::Hooks, lease::Lifetimes, policies::Policies};
use crate::{Error, credentials::Authenticator, local::LocalTools};

pub(crate) struct System {
    pub(crate) host: Arc<Host>,
    pub(crate) scope: Scope,
    /// The default caller.
    pub(crate) context: CallContext,
    pub(crate) config: ArcSwap<Config>,
    /// Locked for the whole of each reload.
    pub(crate) hooks: Mutex<Hooks>,
    /// Has a token for each who waits for `hooks`, which tells a reload to wait for no more providers.
    pub(crate) queued_reloads: TaskTracker,
    pub(crate) authenticator: Arc<ArcSwap<Authenticator>>,
    local: Arc<LocalTools>,
    /// A derived system borrows its parent's local tools and starts no listener.
    derived: bool,
    /// A derived system's policies are its parent's.
    inherited: Option<Arc<Policies>>,
    lifetimes: Lifetimes,
    /// Empty for a moment at the start, and after the end.
    current: ArcSwapOption<Generation>,
    /// Ticks whenever `current` has changed.
    swaps: watch::Sender<()>,
    start: watch::Sender<Option<Result<(), Error>>>,
}

impl System {
    pub(crate) fn launch(
        mut config: Config,
        host: Host,
        scope: Scope,
        context: CallContext,
    ) -> Result<Arc<Self>, Error> {
        tokio::runtime::Handle::try_current().map_err(Error::unavailable)?;
        scope.check(&config)?;
        host.check()?;
        host.config_hash.lock().clone_from(&config.digest.0);
        host.protect_own_files(&mut config);
        #[cfg(feature = "gateway")]
        let host = host.share_with_replicas(&config)?;
        host.audit.set_log(host.audit_log(&config));
        let local = Arc::new(LocalTools::new(host.builtins.clone(), &config.limits));
        let authenticator = Authenticator::new(config.gateway.auth.as_ref());
        let system = Self::new(config, Arc::new(host), scope, context, local);
        system.authenticator.store(Arc::new(authenticator));
        Ok(system.begin(Parts::default()))
    }

    pub(crate) async fn derive(
        &self,
        config: Config,
        context: CallContext,
        share_clients: bool,
        functions: Option<BTreeSet<String>>,
    ) -> Result<Arc<Self>, Error> {
        let generation = self.generation().await?;
        let mut parts = generation.parts.clone();
        if !share_clients {
            parts.clients.clear();
        }
        let mut system = Self::new(
            config,
            self.host.clone(),
            self.scope.clone(),
            context,
            self.local.clone(),
        );
        system.derived = true;
        system.scope.functions = functions;
        system.inherited = Some(generation.policies.clone());
        system.lifetimes = self.lifetimes.child();
        Ok(system.begin(parts))
    }

    /// The generation in force, if there is one at this instant.
    pub(crate) fn peek(&self) -> Option<Arc<Generation>> {
        self.current.load_full()
    }

    /// The generation in force. Holding it keeps its providers running through a reload.
    pub(crate) async fn generation(&self) -> Result<Arc<Generation>, CallError> {
        match self.peek() {
            Some(generation) => Ok(generation),
            None => self.next_generation().boxed().await,
        }
    }

    /// Wakes whenever the generation in force changes.
    pub(crate) fn swaps(&self) -> watch::Receiver<()> {
        self.swaps.subscribe()
    }

    pub(crate) async fn started(&self) -> Result<(), Error> {
        let mut start = self.start.subscribe();
        let outcome = start.wait_for(Option::is_some).await.ok();
        outcome
            .and_then(|outcome| outcome.clone())
            .unwrap_or_else(|| Err(stopped().into()))
    }

    pub(crate) fn is_ready(&self) -> bool {
        matches!(*self.start.borrow(), Some(Ok(()))) && !self.lifetimes.is_ending()
    }

    /// Begins to stop everything, in the background.
    pub(crate) fn stop(&self) {
        self.lifetimes.end();
        self.install(None);
    }

    pub(crate) async fn shutdown(&self) {
        self.stop();
        self.lifetimes.ended().await;
        if !self.derived {
            self.host.audit.flush().await;
        }
    }

    fn new(
        config: Config,
        host: Arc<Host>,
        scope: Scope,
        context: CallContext,
        local: Arc<LocalTools>,
    ) -> Self {
        Self {
            host,
            scope,
            context,
            authenticator: Arc::new(ArcSwap::from_pointee(Authenticator::new(None))),
            config: ArcSwap::from_pointee(config),
            hooks: Mutex::default(),
            queued_reloads: TaskTracker::new(),
            local,
            derived: false,
            inherited: None,
            lifetimes: Lifetimes::default(),
            current: ArcSwapOption::empty(),
            swaps: watch::Sender::default(),
            start: watch::Sender::default(),
        }
    }

    /// Builds the first generation in the background, from `parts` where they fit.
    fn begin(self, parts: Parts) -> Arc<Self> {
        let system = Arc::new(self);
        if !system.derived {
            let local = system.local.clone();
            system
                .lifetimes
                .after_clients(async move { local.stop().await });
        }
        let starting = system.clone();
        tokio::spawn(async move {
            let start = async {
                let config = starting.config.load_full();
                starting.install(Some(Generation::build(&starting, config, parts)?));
                starting.first_verdict().await
            };
            let outcome = starting.lifetimes.unless_ending(start).await;
            starting
                .start
                .send_replace(Some(outcome.unwrap_or_else(|| Err(stopped().into()))));
            starting.swaps.send_replace(());
        });
        system
    }

    /// A reload during the start takes the start over.
    async fn first_verdict(&self) -> Result<(), Error> {
        let mut swaps = self.swaps();
        loop {
            let verdict = self.generation().await?.verdict();
            tokio::select! {
                biased;
                _ = swaps.changed() => {}
                Some(verdict) = verdict => return verdict,
            }
        }
    }

    fn install(&self, generation: Option<Arc<Generation>>) {
        if let Some(generation) = &generation {
            self.config.store(generation.config.clone());
            generation.publish_deployments();
            if !self.derived {
                let limit = generation.config.limits.max_memory_bytes;
                MESSAGES.set_limit(limit.unwrap_or_else(default_limit));
            }
        }
        self.current.store(generation);
        // Checked after the store, so that a start that races with `stop` cannot outlive it.
        if self.lifetimes.is_ending() {
            self.current.store(None);
        }
        self.swaps.send_replace(());
    }

    async fn next_generation(&self) -> Result<Arc<Generation>, CallError> {
        let mut swaps = self.swaps();
        loop {
            if let Some(generation) = self.peek() {
                return Ok(generation);
            }
            if let Some(Err(error)) = &*self.start.borrow() {
                return Err(error.clone().into());
            }
            let swap = self.lifetimes.unless_ending(swaps.changed()).await;
            swap.and_then(Result::ok).ok_or_else(stopped)?;
        }
    }
}

fn stopped() -> CallError {
    CallError::new(ErrorKind::Unavailable, "the runtime has shut down")
}
