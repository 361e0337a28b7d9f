//! One configuration, running: its parts and its views. A reload swaps it whole.

use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use toolrail_config::Config;
use toolrail_policy::Check;
use toolrail_registry::{CallContext, CallError, ListingDeadline, RouteTable, Service};

use super::discovery::{self, Discovery, Views};
use super::{Parts, System, plan::deployment_router, policies::Policies, routers::ViewRouters};
use crate::{Error, managed::Others};

pub(crate) struct Generation {
    pub(crate) config: Arc<Config>,
    pub(crate) parts: Parts,
    pub(super) policies: Arc<Policies>,
    /// By agent; the one view of a system without agents is under the empty name.
    views: HashMap<String, ViewRouters>,
    /// What the port of each `deploy` entry serves to others than our own clients.
    deployments: Vec<(Arc<Others>, Service)>,
    /// Set when first discovery has ended.
    verdict: watch::Receiver<Option<Result<(), Error>>>,
    _discovering: AbortOnDropHandle<()>,
}

impl Generation {
    /// Begins to start the servers and to list every view's providers. It can serve at once.
    pub(super) fn build(
        system: &System,
        config: Arc<Config>,
        old: Parts,
    ) -> Result<Arc<Self>, Error> {
        let (checker, check) = Check::pending();
        let policies: Arc<Policies> = match &system.inherited {
            Some(policies) => policies.clone(),
            None => Policies::new(&system.host, config.clone(), check)?.into(),
        };
        let parts = Parts::start(system, &config, old)?;
        let mut views = HashMap::default();
        let in_force = system.peek();
        for agent in system.scope.views(&config) {
            let name = agent.map(|agent| agent.id.clone()).unwrap_or_default();
            let previous = in_force.as_ref().and_then(|old| old.views.get(&name));
            let policy = policies.layer(&config, agent)?;
            views.insert(
                name,
                ViewRouters::new(system, &config, &parts, agent, policy, previous)?,
            );
        }
        let mut deployments = Vec::new();
        for entry in parts.deployments.values().filter(|_| !system.derived) {
            if let Some(others) = &entry.others {
                let policy = policies.layer(&config, None)?;
                let router = deployment_router(system, &config, &parts, &entry.config, policy)?;
                deployments.push((others.clone(), Service::new(Arc::new(router))));
            }
        }
        let discovery = Discovery {
            host: system.host.clone(),
            scope: system.scope.clone(),
            cx: system.context.clone(),
            listeners: parts.addresses().cloned().collect(),
            views: routers(&views, &system.context),
            policies: (!system.derived).then(|| policies.clone()),
        };
        let (sender, verdict) = watch::channel(None);
        let discovering = tokio::spawn(async move {
            let verdict = discovery.run().await;
            checker.finish(verdict.clone().map_err(Into::into));
            sender.send_replace(Some(verdict));
        });
        Ok(Arc::new(Self {
            verdict,
            _discovering: AbortOnDropHandle::new(discovering),
            deployments,
            config,
            parts,
            policies,
            views,
        }))
    }

    pub(super) fn publish_deployments(&self) {
        for (others, service) in &self.deployments {
            others.service.store(Some(Arc::new(service.clone())));
        }
    }

    /// The outcome of first discovery; `None` if the generation is dropped before that.
    pub(super) fn verdict(&self) -> impl Future<Output = Option<Result<(), Error>>> + use<> {
        let mut verdict = self.verdict.clone();
        async move { verdict.wait_for(Option::is_some).await.ok()?.clone() }
    }

    /// Fails if the providers that have answered so far already have a conflict.
    pub(super) async fn check_so_far(&self, cx: &CallContext) -> Result<(), Error> {
        let cx = cx.clone().with_extension(ListingDeadline(Instant::now()));
        let views = routers(&self.views, &cx);
        let tables = discovery::tables(&views, &cx).await;
        discovery::refuse_conflicts(&tables, RouteTable::errors_of_names)
    }

    /// Each view's name and table, without waiting for any.
    #[cfg(feature = "gateway")]
    pub(crate) fn known_tables(&self) -> Vec<(String, Arc<toolrail_registry::RouteTable>)> {
        let views = self.views.iter();
        Vec::from_iter(views.filter_map(|(name, view)| Some((name.clone(), view.known_table()?))))
    }

    /// The routes of `agent`, or of the default view.
    pub(crate) fn routes(
        &self,
        system: &System,
        agent: Option<&str>,
    ) -> Result<&ViewRouters, CallError> {
        let routes = match agent {
            Some(name) => self.views.get(name),
            // Not looked up: on AVX-512, glibc takes hundreds of cycles to compare two empty strings.
            None => (self.views.iter()).find_map(|(name, view)| name.is_empty().then_some(view)),
        };
        if let Some(routes) = routes {
            return Ok(routes);
        }
        // Falling back to some other view could widen what the caller was granted.
        system.scope.resolve(&self.config, agent)?;
        Err(
            Error::config("this view is gone since the configuration changed; connect again")
                .into(),
        )
    }
}

fn routers(views: &HashMap<String, ViewRouters>, cx: &CallContext) -> Views {
    let routers = views
        .iter()
        .map(|(agent, view)| (agent.clone(), view.for_caller(cx)));
    let mut routers = Vec::from_iter(routers);
    routers.sort_by(|a, b| a.0.cmp(&b.0));
    routers
}
