//! Bounds how many calls a provider has at once, and how long each may take.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use toolrail_caller::{NoSlot, Slots};

use super::{Call, Layer, Next};
use crate::{CallError, Delivery, ErrorKind, Outcome, Stage};

/// The limits of one provider. Clones count calls together.
#[derive(Clone, Debug)]
pub struct Limits {
    slots: Arc<Slots>,
    timeout: Option<Duration>,
}

impl Limits {
    /// Refuses a call while `max_in_flight` are running, and gives one up after `timeout`.
    ///
    /// Of the last eighth of the slots, each caller that has a token or a session gets only one.
    pub fn new(max_in_flight: usize, timeout: Option<Duration>) -> Self {
        let slots = Slots::new(max_in_flight);
        Self { slots, timeout }
    }

    fn refusal(&self, cause: NoSlot) -> CallError {
        let whose = match cause {
            NoSlot::AllTaken => "",
            NoSlot::KeptForOthers => " from this caller, as the rest are kept for others",
        };
        let max = self.slots.max();
        let message = format!("too many calls at once{whose}: limits.max_in_flight is {max}");
        CallError::new(ErrorKind::Limit, message)
    }
}

#[async_trait]
impl Layer for Limits {
    async fn call(&self, call: Call, next: Next<'_>) -> Result<Outcome, CallError> {
        let slot = self.slots.take(&call.caller);
        let _slot = slot.map_err(|cause| self.refusal(cause).with_provider(call.route.owner()))?;
        let Some(limit) = self.timeout else {
            return next.run(call).await;
        };
        let route = call.route.clone();
        let outcome = tokio::time::timeout(limit, next.run(call)).boxed().await;
        outcome.unwrap_or_else(|_| {
            Err(
                CallError::new(ErrorKind::Timeout, format!("no result in {limit:?}"))
                    .with_provider(route.owner())
                    .with_stage(Stage::Call)
                    .with_delivery(Delivery::Unknown)
                    .with_remedy("for a slow tool, raise the client's `timeout`"),
            )
        })
    }
}
