//! Counts what was relayed and not recorded, and says so on standard error.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::lock;

/// The least time between two lines about the same gap.
const QUIET: Duration = Duration::from_secs(30);
/// Causes beyond this many are counted together.
const MOST_CAUSES: usize = 64;

#[derive(Clone, Default)]
pub struct Gaps(Arc<Mutex<BTreeMap<(&'static str, String), GapCounts>>>);

#[derive(Default)]
struct GapCounts {
    count: u64,
    reported: u64,
    reported_at: Option<Instant>,
}

impl Gaps {
    /// One exchange was relayed, and gives no record. A cause must quote nothing of the traffic.
    pub fn not_judged(&self, cause: impl Display) {
        self.count("Exchanges relayed and not judged", cause, 1);
    }

    pub fn not_stored(&self, cause: impl Display, records: u64) {
        self.count("Records not stored", cause, records);
    }

    /// It is reported as `WHAT: COUNT (CAUSE)`. Counting never writes, so it is safe on the traffic's path.
    pub fn count(&self, what: &'static str, cause: impl Display, count: u64) {
        let mut key = (what, cause.to_string());
        let mut tallies = lock(&self.0);
        if tallies.len() >= MOST_CAUSES && !tallies.contains_key(&key) {
            key.1 = "other causes".into();
        }
        tallies.entry(key).or_default().count += count;
    }

    /// A line with the total of each gap that has grown, unless it had a line a moment ago.
    pub(super) fn due(&self, is_last: bool) -> Vec<String> {
        let is_due = |tally: &GapCounts| {
            tally.count > tally.reported && (is_last || tally.reported_at.is_none_or(|at| at.elapsed() > QUIET))
        };
        let mut tallies = lock(&self.0);
        let lines = tallies.iter_mut().filter(|(_, tally)| is_due(tally)).map(|((what, cause), tally)| {
            (tally.reported, tally.reported_at) = (tally.count, Some(Instant::now()));
            format!("{what}: {} ({cause})", tally.count)
        });
        lines.collect()
    }
}
