//! Which policies hold in which view.

use std::collections::HashMap;
use std::sync::Arc;

use toolrail_config::{Agent, ApiKey, Client, Config, Target};
use toolrail_policy::{Check, Policy, PolicyLayer, Shared, lint};
use toolrail_registry::{Route, RouteTable};

use super::{Host, Scope};
use crate::{Error, rules::compile};

/// The policies of one config. A run's are its host's, whatever it submitted.
pub(crate) struct Policies {
    config: Arc<Config>,
    /// Those of every view: the host program's, the top level's, the editors' and the API keys'.
    common: Vec<Arc<Policy>>,
    by_agent: HashMap<String, Vec<Arc<Policy>>>,
    shared: Shared,
    /// Ends with [`check`](Self::check).
    check: Check,
}

impl Policies {
    pub(super) fn new(host: &Host, config: Arc<Config>, check: Check) -> Result<Self, Error> {
        let mut common = host.policies.clone();
        for policy in &config.policies {
            common.push(compile("", policy)?.into());
        }
        for (name, key) in config.gateway.auth.iter().flat_map(|auth| &auth.api_keys) {
            if let Some(policy) = &key.policy {
                let mut policy = compile(&format!("key {name}"), policy)?;
                policy.api_key = Some(name.clone());
                common.push(policy.into());
            }
        }
        if !config.editor_policy.rules.is_empty() {
            common.push(compile("editors", &config.editor_policy)?.into());
        }
        let agents = config
            .agents
            .iter()
            .map(|(id, agent)| Ok((id.clone(), of_agent(agent)?)));
        let mut shared = host.policy_state.clone();
        shared.timeout = config.limits.input_timeout;
        Ok(Self {
            by_agent: agents.collect::<Result<_, Error>>()?,
            config,
            common,
            shared,
            check,
        })
    }

    /// The layer for a view of `config`, which is this config or a run's. None if no policy holds.
    pub(super) fn layer(
        &self,
        config: &Config,
        agent: Option<&Agent>,
    ) -> Result<Option<Arc<PolicyLayer>>, Error> {
        let own = agent.filter(|agent| self.config.agents.get(&agent.id) == Some(agent));
        let mut policies = self.common.clone();
        match own {
            Some(agent) => policies.extend(self.by_agent[&agent.id].iter().cloned()),
            None if std::ptr::eq(config, &*self.config) => {}
            None => policies.extend(self.inherited_by(config, agent)),
        }
        let is_guarded = !policies.is_empty();
        for client in config.clients.values().filter(|client| client.submitted) {
            self.refuse_second_way_in(client, is_guarded)?;
            for policy in &mut policies {
                Arc::make_mut(policy).by_own_names.push(client.id.clone());
            }
        }
        if own.is_none()
            && let Some(agent) = agent
        {
            policies.extend(of_agent(agent)?);
        }
        if policies.is_empty() {
            return Ok(None);
        }
        // A submitted agent chooses its name, so conditions must not go by it.
        let layer = PolicyLayer::new(policies).agent(own.map_or("", |agent| &agent.id));
        let layer = layer.shared(self.shared.clone());
        Ok(Some(Arc::new(layer.checked_by(self.check.clone()))))
    }

    /// Holds the rules against each view's table. A rule that guards nothing can only be told where
    /// all tools are known, and one that is misspelt is then an error.
    pub(super) fn check(
        &self,
        host: &Host,
        scope: &Scope,
        tables: &[(&str, &RouteTable)],
    ) -> Result<(), Error> {
        let mut groups = vec![(
            &self.common,
            tables,
            tables.len() >= self.config.agents.len(),
        )];
        for table in tables.chunks(1) {
            groups.extend(self.by_agent.get(table[0].0).map(|own| (own, table, true)));
        }
        let is_narrowed = scope.tools.is_some()
            || scope.deployment.is_some()
            || scope.provider.is_some()
            || !self.config.disabled_clients.is_empty();
        let mut slips = Vec::new();
        for (policies, tables, has_all_views) in
            groups.into_iter().filter(|group| !group.0.is_empty())
        {
            let is_up = tables.iter().all(|(_, table)| table.failures().is_empty());
            let is_whole = has_all_views && is_up && !is_narrowed;
            let routes = tables.iter().flat_map(|(_, table)| table.routes());
            let routes: Vec<&Route> = routes.map(|route| &**route).collect();
            for finding in policies.iter().flat_map(|policy| lint(policy, &routes)) {
                if is_whole && finding.is_slip {
                    slips.push(finding.message);
                } else if is_whole || finding.is_slip {
                    host.events.warn(finding.message);
                }
            }
        }
        if slips.is_empty() {
            Ok(())
        } else {
            Err(Error::config(slips.join("\n")))
        }
    }

    /// A submitted agent is under the policies of the host's agent of its name, and under those of
    /// every other one for the tools that this other one has.
    fn inherited_by(&self, run: &Config, submitted: Option<&Agent>) -> Vec<Arc<Policy>> {
        let clients = run.clients.keys();
        let mut policies = Vec::new();
        for (id, agent) in &self.config.agents {
            let is_namesake = submitted.is_some_and(|submitted| submitted.id == *id);
            let others = clients
                .clone()
                .filter(|client| !is_namesake && !agent.clients.contains(client));
            for policy in &self.by_agent[id] {
                let mut policy = Policy::clone(policy);
                policy
                    .except_providers
                    .extend(others.clone().map(|client| client.to_string()));
                policy.restricts_only = true;
                policies.push(policy.into());
            }
        }
        policies
    }

    /// Under another client, a server's tools would not have the names that the rules know, nor
    /// their fixed arguments.
    fn refuse_second_way_in(&self, submitted: &Client, has_policy: bool) -> Result<(), Error> {
        let port = |client: &Client| match &client.target {
            Target::Server(id) => self.config.servers.get(id)?.port,
            Target::Url(url) if is_loopback(url.expose()) => url.expose().port_or_known_default(),
            _ => None,
        };
        let is_same_server = |client: &&Client| match (&client.target, &submitted.target) {
            _ if client.id == submitted.id => true,
            _ if port(client).is_some() && port(client) == port(submitted) => true,
            (Target::Server(one), Target::Server(other)) => one == other,
            (Target::Url(one), Target::Url(other)) => {
                one.expose().origin() == other.expose().origin()
            }
            _ => false,
        };
        let is_guarded = |client: &&Client| has_policy || !client.overrides.is_empty();
        match self
            .config
            .clients
            .values()
            .filter(is_guarded)
            .find(is_same_server)
        {
            Some(client) => Err(Error::config(format!(
                "client {:?} ({}) has the server or the name of the host's client {:?}, which is under a \
                 policy or overrides; use that client",
                submitted.id, submitted.origin, client.id
            ))),
            None => Ok(()),
        }
    }
}

/// Refuses a reload in which a policy has vanished whole, as it does while a file is half written.
pub(super) fn refuse_vanished(old: &Config, new: &Config) -> Result<(), Error> {
    fn keys(config: &Config) -> impl Iterator<Item = (&String, &ApiKey)> {
        config.gateway.auth.iter().flat_map(|auth| &auth.api_keys)
    }
    // With no agent left, the one view has every tool.
    let agent_lost_it = |id| match new.agents.get(id) {
        Some(agent) => agent.policies.is_empty(),
        None => new.agents.is_empty(),
    };
    let key_lost_it = |name| keys(new).any(|(other, key)| other == name && key.policy.is_none());
    let has_vanished = new.policies.len() < old.policies.len()
        || (old.agents.iter()).any(|(id, agent)| !agent.policies.is_empty() && agent_lost_it(id))
        || keys(old).any(|(name, key)| key.policy.is_some() && key_lost_it(name));
    if has_vanished {
        return Err(Error::config(
            "a reload does not drop a whole policy, since its file may be half written; write \
             `policy: {default: allow}` in its place, or restart",
        ));
    }
    Ok(())
}

fn of_agent(agent: &Agent) -> Result<Vec<Arc<Policy>>, Error> {
    let name = format!("agent {}", agent.id);
    agent
        .policies
        .iter()
        .map(|policy| compile(&name, policy).map(Arc::new))
        .collect()
}

fn is_loopback(url: &url::Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}
