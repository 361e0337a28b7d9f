//! MCP Apps: tools that only a page may call, and that it calls by its server's own names.

use std::sync::Arc;

use futures_util::FutureExt;

use super::Router;
use crate::{AppHost, CallContext, CallError, ErrorKind, Route, RouteTable};

impl Router {
    /// [`resolve`](Self::resolve), for a call that may come from a model or from a page.
    pub(super) async fn resolve_call(
        &self,
        name: &str,
        cx: &CallContext,
    ) -> Result<Arc<Route>, CallError> {
        let may_be_page = is_called_by_host(name, cx);
        if may_be_page && let Some(route) = self.by_own_name(name, cx).boxed().await {
            return Ok(route);
        }
        let route = self.resolve(name, cx).await?;
        if may_be_page || route.visibility().model {
            return Ok(route);
        }
        let message = format!("the tool {name:?} is only for the page of its MCP App");
        Err(CallError::new(ErrorKind::NotFound, message))
    }

    /// A page knows nothing of prefixes. A name that the table has keeps its meaning.
    async fn by_own_name(&self, name: &str, cx: &CallContext) -> Option<Arc<Route>> {
        let is_taken =
            |table: &RouteTable| table.route(name).is_some() || table.withheld(name).is_some();
        if is_taken(&*self.table_for(name, cx).await) {
            return None;
        }
        let table = self.table(cx).await;
        let offered = self.offered(cx);
        let has_page = |owner| {
            let mut routes = table.routes().iter();
            routes.any(|route| route.owner() == owner && route.app_uri().is_some())
        };
        let mut found = table.routes().iter().filter(|route| {
            route.original_name() == name
                && route.visibility().app
                && offered(route)
                && has_page(route.owner())
        });
        let route = found.next()?;
        (found.next().is_none() && !is_taken(&table)).then(|| route.clone())
    }

    /// The positions of the providers with a tool that shows the page at `uri`.
    pub(super) fn page_owners(&self, uri: &str) -> Vec<usize> {
        let Some(table) = self.tools.peek().filter(|_| uri.starts_with("ui://")) else {
            return Vec::new();
        };
        let tools = table
            .routes()
            .iter()
            .filter(|route| route.app_uri().as_deref() == Some(uri));
        let owners = Vec::from_iter(tools.map(|route| route.owner()));
        let providers = self.rules.providers.iter().enumerate();
        let providers = providers.filter(|(_, provider)| owners.contains(&&*provider.id));
        providers.map(|(position, _)| position).collect()
    }
}

/// Whether the host of apps itself has named this tool. A name in the arguments of another is a model's.
pub(super) fn is_called_by_host(name: &str, cx: &CallContext) -> bool {
    matches!(cx.extension(), Some(AppHost::Calling(asked)) if asked == name)
}

/// Says which tools a list may have, for their visibility.
pub(super) fn visible(cx: &CallContext) -> impl Fn(&Route) -> bool + use<> {
    let is_host = matches!(cx.extension(), Some(AppHost::Listing));
    move |route| is_host || route.visibility().model
}
