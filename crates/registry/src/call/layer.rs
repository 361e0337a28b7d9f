//! The trait for behaviour that applies to every call, whoever makes it and whoever owns it.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use super::Call;
use crate::{CallContext, CallError, Caller, Outcome, Route};

/// One step between a resolved call and its owner.
///
/// Tool calls, prompts, resource reads and completions all pass. For the last three, the outcome
/// holds that method's own MCP result.
#[async_trait]
pub trait Layer: Send + Sync {
    /// Passes the call on with [`Next::run`], or answers in its owner's place.
    async fn call(&self, call: Call, next: Next<'_>) -> Result<Outcome, CallError> {
        next.run(call).await
    }

    /// Whether the route exists for this caller. What any layer hides cannot be listed, found or
    /// called. It is asked for each item of each list, so it should be cheap.
    fn offers(&self, _caller: &Caller, _route: &Route) -> bool {
        true
    }

    /// Whether a tool that is offered is also listed. One that is not can still be called,
    /// so that the layer can refuse it in its own words.
    fn lists(&self, _caller: &Caller, _route: &Route) -> bool {
        true
    }
}

/// The layers below this one, and then the call's owner.
#[derive(Clone, Copy)]
pub struct Next<'a> {
    /// The router's layers, the context's, and the router's last ones.
    layers: [&'a [Arc<dyn Layer>]; 3],
}

/// Layers, outermost first.
#[derive(Clone, Default)]
pub(crate) struct Stack(pub(crate) Vec<Arc<dyn Layer>>);

impl<'a> Next<'a> {
    /// Sends the call down.
    pub fn run(mut self, call: Call) -> BoxFuture<'a, Result<Outcome, CallError>> {
        match self
            .layers
            .iter_mut()
            .find_map(|part| part.split_off_first())
        {
            Some(layer) => layer.call(call, self),
            None => Box::pin(async move {
                let route = &call.route;
                route.send(call.method, call.arguments, &call.cx).await
            }),
        }
    }

    pub(crate) fn new(
        first: &'a [Arc<dyn Layer>],
        cx: &'a CallContext,
        last: &'a [Arc<dyn Layer>],
    ) -> Self {
        Self {
            layers: [first, cx.layers(), last],
        }
    }

    pub(crate) fn offers(self, caller: &Caller, route: &Route) -> bool {
        let mut layers = self.layers.into_iter().flatten();
        layers.all(|layer| layer.offers(caller, route))
    }

    pub(crate) fn lists(self, caller: &Caller, route: &Route) -> bool {
        let mut layers = self.layers.into_iter().flatten();
        layers.all(|layer| layer.offers(caller, route) && layer.lists(caller, route))
    }
}

impl CallContext {
    /// Adds a layer for the calls made with this context, below the router's own but above its
    /// [last ones](crate::RouterBuilder::last_layer). Only a
    /// [routed](crate::Service::routed) service runs it.
    #[must_use]
    pub fn with_layer(self, layer: Arc<dyn Layer>) -> Self {
        let mut layers = self.layers().to_vec();
        if !layers.iter().any(|known| Arc::ptr_eq(known, &layer)) {
            layers.push(layer);
        }
        self.with_stack(Some(Arc::new(Stack(layers))))
    }

    /// The layers that [`with_layer`](Self::with_layer) has added.
    pub fn layers(&self) -> &[Arc<dyn Layer>] {
        let stack = self.stack().and_then(|any| any.downcast_ref());
        stack.map_or(&[], |Stack(layers)| layers)
    }
}

/// The context for a provider. A router behind this one must not run the caller's layers again.
pub(crate) fn without_layers(cx: &CallContext) -> CallContext {
    match cx.stack() {
        Some(_) => cx.clone().with_stack(None),
        None => cx.clone(),
    }
}

impl fmt::Debug for Next<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Next")
    }
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stack({} layers)", self.0.len())
    }
}
