//! A store for one process.

use std::collections::VecDeque;
use std::time::Duration;
use std::{fmt, io};

use async_trait::async_trait;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Exhausted, Limit, Store};

/// Callers can bring ever new run ids, and leave questions unanswered. Past these, calls are refused.
const MAX_ENTRIES: usize = 100_000;
const MAX_VALUE_BYTES: usize = 128 << 20;
/// How often what has expired is dropped.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

/// A store in this process's memory.
#[derive(Default)]
pub struct MemoryStore(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    /// When each counted call stops counting, soonest first.
    counts: HashMap<Vec<u8>, VecDeque<Instant>>,
    values: HashMap<String, (String, Instant)>,
    value_bytes: usize,
    next_sweep: Option<Instant>,
}

#[async_trait]
impl Store for MemoryStore {
    async fn count(&self, limits: &[Limit<'_>]) -> io::Result<Option<Exhausted>> {
        let keys: Vec<_> = limits.iter().map(Limit::key).collect();
        let mut contents = self.0.lock();
        let now = Instant::now();
        contents.sweep(now);
        let is_full = contents.counts.len() >= MAX_ENTRIES;
        for (position, (limit, key)) in limits.iter().zip(&keys).enumerate() {
            let mut retry_after = limit.period;
            let mut counted = 0;
            if let Some(calls) = contents.counts.get_mut(key) {
                while calls.pop_front_if(|end| *end <= now).is_some() {}
                retry_after = calls.front().map_or(retry_after, |end| *end - now);
                counted = calls.len();
            } else if is_full {
                return Err(io::Error::other("too many callers and runs are counted"));
            }
            if counted >= limit.calls as usize {
                return Ok(Some(Exhausted {
                    position,
                    retry_after,
                }));
            }
        }
        for (limit, key) in limits.iter().zip(keys) {
            let calls = contents.counts.entry(key).or_default();
            calls.push_back(now + limit.period);
        }
        Ok(None)
    }

    async fn put(&self, key: &str, value: String, lifetime: Duration) -> io::Result<()> {
        let mut contents = self.0.lock();
        let now = Instant::now();
        contents.sweep(now);
        contents.remove(key);
        let bytes = contents.value_bytes + value.len();
        if contents.values.len() >= MAX_ENTRIES || bytes > MAX_VALUE_BYTES {
            return Err(io::Error::other("too many approvals are open"));
        }
        contents.value_bytes = bytes;
        contents.values.insert(key.into(), (value, now + lifetime));
        Ok(())
    }

    async fn take(&self, key: &str) -> io::Result<Option<String>> {
        let entry = self.0.lock().remove(key);
        Ok(entry.and_then(|(value, end)| (Instant::now() < end).then_some(value)))
    }
}

impl MemoryStore {
    pub(crate) fn contains(&self, key: &str) -> bool {
        let contents = self.0.lock();
        let entry = contents.values.get(key);
        entry.is_some_and(|(_, end)| Instant::now() < *end)
    }
}

impl Contents {
    fn remove(&mut self, key: &str) -> Option<(String, Instant)> {
        let entry = self.values.remove(key)?;
        self.value_bytes -= entry.0.len();
        Some(entry)
    }

    fn sweep(&mut self, now: Instant) {
        if self.next_sweep.is_some_and(|next| now < next) {
            return;
        }
        self.next_sweep = Some(now + SWEEP_INTERVAL);
        self.counts
            .retain(|_, calls| calls.back().is_some_and(|end| now < *end));
        self.values.retain(|_, (_, end)| now < *end);
        self.value_bytes = self.values.values().map(|(value, _)| value.len()).sum();
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MemoryStore")
    }
}
