//! Tool calls by view and by the name of the API key.

use foldhash::HashMap;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use toolrail_registry::CallInfo;

/// Runs may submit agents under ever new names. Past this many pairs, further ones share the empty pair.
const MAX_PAIRS: usize = 2_000;

type Counters = Family<[(&'static str, String); 2], Counter>;

#[derive(Debug, Default)]
pub(super) struct Callers {
    calls: Counters,
    errors: Counters,
    known: Mutex<Known>,
}

#[derive(Debug, Default)]
struct Known {
    /// The counters of calls and errors by view and key, so that a call builds no labels.
    series: HashMap<String, HashMap<String, [Counter; 2]>>,
    count: usize,
}

impl Callers {
    pub(super) fn record(&self, call: &CallInfo, is_error: bool) {
        // The view of a request that was turned away is whatever its path said.
        let view = call.view.as_deref().filter(|_| call.route.is_some());
        self.count(
            view.unwrap_or_default(),
            call.caller.api_key_name().unwrap_or_default(),
            is_error,
        );
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        let help = "Tool calls that have ended, by view and API key";
        registry.register("view_calls", help, self.calls.clone());
        let help = "Tool calls that failed, by view and API key";
        registry.register("view_errors", help, self.errors.clone());
    }

    fn count(&self, view: &str, key: &str, is_error: bool) {
        let add = |[calls, errors]: &[Counter; 2]| {
            calls.inc();
            errors.inc_by(is_error.into());
        };
        let mut known = self.known.lock();
        if let Some(series) = known.series.get(view).and_then(|keys| keys.get(key)) {
            return add(series);
        }
        let (view, key) = if known.count < MAX_PAIRS {
            (view, key)
        } else {
            ("", "")
        };
        known.count = MAX_PAIRS.min(known.count + 1);
        let labels = [("view", view.to_owned()), ("key", key.to_owned())];
        let series = [&self.calls, &self.errors].map(|family| family.get_or_create_owned(&labels));
        add(&series);
        let keys = known.series.entry(view.to_owned()).or_default();
        keys.insert(key.to_owned(), series);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_past_the_limit_share_the_empty_labels() {
        let callers = Callers::default();
        for number in 0..MAX_PAIRS + 5 {
            callers.count(&format!("view-{number}"), "ana", false);
        }
        let known = callers.known.lock();
        assert_eq!(known.series.len(), MAX_PAIRS + 1);
        assert_eq!(known.series[""][""][0].get(), 5);
    }
}
