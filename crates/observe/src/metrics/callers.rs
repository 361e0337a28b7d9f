//! Tool calls by view and by the name of the API key.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use toolrail_registry::{CallInfo, Caller, CallerKey};

/// Runs may submit agents under ever new names. Past this many pairs, further ones share the empty pair.
const MAX_PAIRS: usize = 2_000;

type Counters = Family<[(&'static str, String); 2], Counter>;

/// A view's name and an API key.
type Pair = (Option<Arc<str>>, Option<CallerKey>);

#[derive(Debug, Default)]
pub(super) struct Callers {
    calls: Counters,
    errors: Counters,
    /// The counters of calls and errors, so that a call builds no labels.
    known: Mutex<HashMap<Pair, [Counter; 2]>>,
}

impl Callers {
    pub(super) fn record(&self, call: &CallInfo, is_error: bool) {
        // The view of a request that was turned away is whatever its path said.
        let view = call.view.clone().filter(|_| call.route.is_some());
        self.count(view, &call.caller, is_error);
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        let help = "Tool calls that have ended, by view and API key";
        registry.register("view_calls", help, self.calls.clone());
        let help = "Tool calls that failed, by view and API key";
        registry.register("view_errors", help, self.errors.clone());
    }

    fn count(&self, view: Option<Arc<str>>, caller: &Caller, is_error: bool) {
        let name = caller.api_key_name();
        let mut pair = (view, name.map(|_| caller.key()));
        let mut known = self.known.lock();
        if known.len() >= MAX_PAIRS && !known.contains_key(&pair) {
            pair = (None, None);
        }
        let [calls, errors] = known.entry(pair).or_insert_with_key(|(view, key)| {
            let labels = [("view", view.as_deref()), ("key", key.and(name))];
            let labels = labels.map(|(label, value)| (label, value.unwrap_or_default().to_owned()));
            [&self.calls, &self.errors].map(|family| family.get_or_create_owned(&labels))
        });
        calls.inc();
        errors.inc_by(is_error.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_past_the_limit_share_the_empty_labels() {
        let callers = Callers::default();
        for number in 0..MAX_PAIRS + 5 {
            let view = format!("view-{number}").into();
            callers.count(Some(view), &Caller::api_key("ana"), false);
        }
        assert_eq!(callers.known.lock().len(), MAX_PAIRS + 1);
        let empty = [("view", String::new()), ("key", String::new())];
        assert_eq!(callers.calls.get_or_create(&empty).get(), 5);
    }
}
