//! The layers that every call passes, whichever way it came in.

use std::sync::Arc;

use foldhash::HashMap;
use futures_util::future::BoxFuture;
use toolrail_config::Config;
use toolrail_policy::PolicyLayer;
use toolrail_registry::{
    ApplyOverrides, BindState, Call, CallError, Layer, Limits, Next, Outcome, RouterBuilder,
};

use super::{Host, Parts};
use crate::lock::EnforceLock;

/// Adds the layers, outermost first. Above them the router resolves the name; below them is the owner.
pub(super) fn stack(
    router: RouterBuilder,
    host: &Host,
    config: &Config,
    parts: &Parts,
    policy: Option<Arc<PolicyLayer>>,
) -> RouterBuilder {
    // Events come first, so that a refusal at any step is observed like a result.
    let mut router = router.events(host.events.clone());
    if config.gateway.audit.is_some() {
        // Nothing runs that cannot be recorded.
        router = router.layer(host.audit.clone());
    }
    if let Some(spans) = &host.spans {
        router = router.layer(spans.clone());
    }
    // Above every layer that may hand out a state of its own.
    router = router.layer(Arc::new(BindState));
    if !parts.guards.is_empty() {
        // Before anyone is asked about a tool that would not run.
        router = router.layer(Arc::new(EnforceLock));
    }
    if config
        .clients
        .values()
        .any(|client| !client.overrides.is_empty())
    {
        // Above the host's layers and the policy, which judge the arguments that the owner will get.
        router = router.layer(Arc::new(ApplyOverrides));
    }
    for layer in &host.layers {
        router = router.layer(layer.clone());
    }
    if let Some(policy) = policy {
        // Below the host's layers, so that it judges the arguments that the owner will get.
        router = router.layer(policy);
    }
    // Here come the entry point's own layers. Limits are below them, so that a call that waits for
    // a person holds none of its provider's slots.
    let limits = parts
        .clients
        .iter()
        .map(|(id, client)| (id.clone(), client.limits.clone()));
    router.last_layer(Arc::new(LimitsByOwner(limits.collect())))
}

/// Local tools are not among them, since they share one limit of their own.
struct LimitsByOwner(HashMap<String, Limits>);

impl Layer for LimitsByOwner {
    // Written out, since choosing needs no future of its own.
    fn call<'layer: 'future, 'next: 'future, 'future>(
        &'layer self,
        call: Call,
        next: Next<'next>,
    ) -> BoxFuture<'future, Result<Outcome, CallError>> {
        match self.0.get(call.route().owner()) {
            Some(limits) => limits.call(call, next),
            None => next.run(call),
        }
    }
}
