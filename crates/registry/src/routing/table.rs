//! The outcome of arbitration: an immutable map from names to owners.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{Route, Withheld};
use crate::{CallError, ErrorKind, ToolSpec};

/// Each tool's one owner, and what stands in the way of the names that have none.
#[derive(Clone, Debug, Default)]
pub struct RouteTable {
    pub(super) routes: Vec<Arc<Route>>,
    /// For each route, what suggestions are searched by.
    pub(crate) endings: Vec<u32>,
    pub(super) positions: foldhash::HashMap<String, usize>,
    pub(super) withheld: HashMap<String, CallError>,
    pub(super) withheld_tools: Vec<Withheld>,
    /// Providers that have never answered, by position, and why.
    pub(super) silent: Vec<(usize, CallError)>,
    pub(super) errors: Vec<CallError>,
    pub(super) failures: Vec<CallError>,
    pub(super) warnings: Vec<String>,
}

impl RouteTable {
    /// Every route, sorted by name.
    pub fn routes(&self) -> &[Arc<Route>] {
        &self.routes
    }

    /// Every definition, sorted by name.
    pub fn tools(&self) -> impl Iterator<Item = &ToolSpec> {
        self.routes.iter().filter_map(|route| route.tool())
    }

    /// The route of one name.
    pub fn route(&self, name: &str) -> Option<&Arc<Route>> {
        self.routes.get(*self.positions.get(name)?)
    }

    /// Conflicts, explicit claims that match nothing, and required tools with no owner.
    pub fn errors(&self) -> &[CallError] {
        &self.errors
    }

    /// Those of the [`errors`](Self::errors) that leave a name with no route. Unlike an error of a
    /// filter, none of them goes away when a provider that is starting has listed.
    pub fn errors_of_names(&self) -> Vec<&CallError> {
        let withheld: HashSet<&str> = self.withheld.values().map(CallError::message).collect();
        let errors = self.errors.iter();
        errors
            .filter(|error| withheld.contains(error.message()))
            .collect()
    }

    /// Why each provider whose latest listing failed is down.
    pub fn failures(&self) -> &[CallError] {
        &self.failures
    }

    /// Filters that match nothing, and manifests that do not fit their owner's schema.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The tools that providers list and that are kept out, sorted by name.
    pub fn withheld_tools(&self) -> &[Withheld] {
        &self.withheld_tools
    }

    /// Why a name that someone claims has no route.
    pub(crate) fn withheld(&self, name: &str) -> Option<&CallError> {
        self.withheld.get(name)
    }

    /// The failure of a provider that has never answered and so may yet turn out to own `name`.
    pub(crate) fn awaited(&self, name: &str, rules: &super::Rules) -> Option<&CallError> {
        self.awaited_over(name, rules, false)
    }

    /// The same where a local tool may have the name. A provider that the caller has not signed in
    /// to is not on its way up, so it keeps no local tool waiting.
    pub(super) fn awaited_over(
        &self,
        name: &str,
        rules: &super::Rules,
        has_local: bool,
    ) -> Option<&CallError> {
        let could_own = |(position, failure): &&(usize, CallError)| {
            let yields = has_local && failure.kind() == ErrorKind::Unauthorized;
            let provider = rules.providers.get(*position);
            let provider = provider.filter(|provider| !(yields && provider.has_caller_logins));
            provider.is_some_and(|provider| provider.could_own(name, rules.max_name_length))
        };
        let (_, failure) = self.silent.iter().find(could_own)?;
        rules.shows(name).then_some(failure)
    }
}
