//! The router as a tool contract.

use std::{pin::pin, sync::Arc};

use async_trait::async_trait;
use futures_util::FutureExt;

use super::{Router, apps, live::Catalogue, path::Request};
use crate::{
    Arguments, CallContext, CallError, Change, Delivery, Method, Outcome, Provider, Route,
    RouteTable, Service, ToolContract, ToolSpec,
    routing::{Listing, Rules, arbitrate},
    suggest::{not_found, shortlist},
};

#[async_trait]
impl ToolContract for Router {
    /// The caller's tools, sorted by name. Providers that are down are in the table's failures.
    async fn list_tools(&self, cx: &CallContext) -> Result<Vec<ToolSpec>, CallError> {
        let table = cx.bound(async { Ok(self.tools.fresh(cx).await) }).await?;
        let listed = self.listed(cx);
        let routes = table.routes().iter().filter(|route| listed(route));
        let mut tools = Vec::with_capacity(table.routes().len());
        tools.extend(routes.filter_map(|route| route.tool().cloned()));
        Ok(tools)
    }

    async fn call_tool(
        &self,
        name: &str,
        arguments: Arguments,
        cx: &CallContext,
    ) -> Result<Outcome, CallError> {
        let method = Method::CallTool;
        let request = Request {
            method,
            name,
            arguments,
            cx,
        };
        self.send(request, pin!(self.resolve_call(name, cx))).await
    }

    async fn find_tool(&self, name: &str, cx: &CallContext) -> Result<Option<ToolSpec>, CallError> {
        let table = self.table_for(name, cx).await;
        let route = table.route(name).filter(|route| self.offered(cx)(route));
        let route = route.filter(|it| it.visibility().model || apps::is_called_by_host(name, cx));
        Ok(route.and_then(|route| route.tool().cloned()))
    }
}

impl Router {
    /// The route that a call to the tool `name` would take, or the error that it would get.
    pub async fn resolve(&self, name: &str, cx: &CallContext) -> Result<Arc<Route>, CallError> {
        let offered = self.offered(cx);
        let mut table = self.table_for(name, cx).await;
        if table.route(name).is_none() {
            // A provider may have come up, or added the tool without saying so.
            let max = self.rules.max_name_length;
            let search = self
                .tools
                .after_miss(cx, |provider| provider.could_own(name, max));
            search.boxed().await;
            table = self.table_for(name, cx).await;
        }
        if let Some(route) = table.route(name).filter(|route| offered(route)) {
            return Ok(route.clone());
        }
        let cause = table
            .withheld(name)
            .or_else(|| table.awaited(name, &self.rules));
        if let Some(cause) = cause {
            return Err(cause.clone().with_delivery(Delivery::NotSent));
        }
        let listed = self.listed(cx);
        let known = shortlist(name, table.routes(), &table.endings, |route| route.name())
            .filter(|route| listed(route));
        Err(not_found("tool", name, known.map(|route| route.name())))
    }

    /// A table that is right about `name`. A provider that could not own it is not waited for.
    pub(super) async fn table_for(&self, name: &str, cx: &CallContext) -> Arc<RouteTable> {
        let max = self.rules.max_name_length;
        let matters =
            |provider: &Provider| !self.rules.forbidden.is_empty() || provider.could_own(name, max);
        let is_kept =
            |table: &RouteTable| table.route(name).is_some_and(|it| self.keeps(it.owner()));
        self.tools.once_listed(matters, is_kept, None, cx).await
    }
}

impl Catalogue for RouteTable {
    type Answer = Vec<ToolSpec>;
    const CHANGE: Change = Change::Tools;

    async fn list(service: &Service, cx: &CallContext) -> Result<Self::Answer, CallError> {
        service.tools().list_tools(cx).await
    }

    fn build(
        rules: &Rules,
        listings: &[Arc<Listing<Self::Answer>>],
        previous: Option<&Self>,
    ) -> Self {
        arbitrate(rules, listings, previous)
    }

    fn looks_like(&self, other: &Self) -> bool {
        self.tools().eq(other.tools())
    }

    /// The first table's problems are for whoever started the router to show.
    fn complaints(&self, first: bool) -> Vec<String> {
        let errors = self.errors().iter().map(ToString::to_string);
        let all = errors.chain(self.warnings().iter().cloned());
        if first { Vec::new() } else { all.collect() }
    }
}
