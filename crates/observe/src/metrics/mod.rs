//! Prometheus metrics. Label values come from the route table and the config, never from a request.

mod callers;
mod snapshot;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use toolrail_registry::{CallInfo, CallStatus, Event, Events, Method};

use self::callers::Callers;
pub use self::snapshot::{ProviderHealth, Snapshot};

/// Seconds. Tools run from a fraction of a millisecond to minutes.
const BUCKETS: [f64; 12] = [
    0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0,
];
/// A server that keeps inventing tools must not fill our memory, or Prometheus's. Past this many,
/// a provider's further tools share the empty name.
const MAX_TOOLS_PER_PROVIDER: usize = 2_000;
/// Runs may submit clients under ever new ids. Past this many, further providers share the empty one.
const MAX_PROVIDERS: usize = 1_000;

type Labels = Vec<(&'static str, String)>;

/// Counts tool calls and reloads.
#[derive(Debug)]
pub struct Metrics {
    calls: Family<Labels, Counter>,
    errors: Family<Labels, Counter>,
    durations: Family<Labels, Histogram>,
    /// By provider and tool, so that a call that succeeds builds no labels.
    series: Mutex<HashMap<String, HashMap<String, Series>>>,
    callers: Callers,
    in_flight: Gauge,
    /// The first call that was seen to begin. The end of an earlier one is not counted off.
    first_call: OnceLock<u64>,
    reloads: Counter,
    reload_failures: Counter,
    last_reload_failed: Gauge,
}

#[derive(Debug)]
struct Series {
    calls: Counter,
    durations: Histogram,
}

impl Metrics {
    /// Counts the calls that end from now on.
    pub fn subscribe(events: &Events) -> Arc<Self> {
        let metrics = Arc::new(Self {
            calls: Family::default(),
            errors: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(BUCKETS)),
            series: Mutex::default(),
            callers: Callers::default(),
            in_flight: Gauge::default(),
            first_call: OnceLock::new(),
            reloads: Counter::default(),
            reload_failures: Counter::default(),
            last_reload_failed: Gauge::default(),
        });
        let listener = metrics.clone();
        events.listen(move |event| listener.record(event));
        metrics
    }

    fn record(&self, event: &Event) {
        match event {
            Event::CallBegan(call) if call.id >= *self.first_call.get_or_init(|| call.id) => {
                self.in_flight.inc();
            }
            Event::CallEnded(call, status, duration) => {
                if self.first_call.get().is_some_and(|first| call.id >= *first) {
                    self.in_flight.dec();
                }
                if call.method == Some(Method::CallTool) {
                    self.record_tool_call(call, status, *duration);
                    self.callers.record(call, status.is_error());
                }
            }
            Event::Reloaded => {
                self.reloads.inc();
                self.last_reload_failed.set(0);
            }
            Event::ReloadFailed(_) => {
                self.reload_failures.inc();
                self.last_reload_failed.set(1);
            }
            _ => {}
        }
    }

    fn record_tool_call(&self, call: &CallInfo, status: &CallStatus, duration: Duration) {
        let route = call.route.as_ref();
        let (provider, tool) = route.map_or(("", ""), |route| (route.owner(), route.name()));
        let mut all = self.series.lock();
        let (provider, tool, known) = match all.get(provider) {
            None if all.len() >= MAX_PROVIDERS => ("", "", all.get("")),
            known => (provider, tool, known),
        };
        let is_full = known.is_some_and(|tools| {
            tools.len() >= MAX_TOOLS_PER_PROVIDER && !tools.contains_key(tool)
        });
        let tool = if is_full { "" } else { tool };
        let labels = || vec![("provider", provider.to_owned()), ("tool", tool.to_owned())];
        let series = match known.and_then(|tools| tools.get(tool)) {
            Some(series) => series,
            None => all
                .entry(provider.to_owned())
                .or_default()
                .entry(tool.to_owned())
                .or_insert(Series {
                    calls: self.calls.get_or_create_owned(&labels()),
                    durations: self.durations.get_or_create_owned(&labels()),
                }),
        };
        series.calls.inc();
        series.durations.observe(duration.as_secs_f64());
        drop(all);
        if status.is_error() {
            let mut labels = labels();
            labels.push(("kind", status.as_str().to_owned()));
            self.errors.get_or_create(&labels).inc();
        }
    }

    /// Everything, in Prometheus's text format.
    pub fn render(&self, snapshot: &Snapshot) -> String {
        let mut registry = Registry::with_prefix("toolrail");
        registry.register(
            "tool_calls",
            "Tool calls that have ended",
            self.calls.clone(),
        );
        registry.register(
            "tool_errors",
            "Tool calls that failed, by kind",
            self.errors.clone(),
        );
        registry.register(
            "tool_call_duration_seconds",
            "How long tool calls took",
            self.durations.clone(),
        );
        let help = "Calls that have begun and not ended";
        registry.register("calls_in_flight", help, self.in_flight.clone());
        let help = "Configs that came into force after the first";
        registry.register("reloads", help, self.reloads.clone());
        let help = "Configs that were refused";
        registry.register("reload_failures", help, self.reload_failures.clone());
        let help = "1 while the latest config stands refused";
        registry.register("last_reload_failed", help, self.last_reload_failed.clone());
        self.callers.register(&mut registry);
        snapshot.register(&mut registry);
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_text::encode(&mut text, &registry);
        text
    }
}
