//! Decides what retention removes, and when.

use std::time::Duration;

use callgauge_model::Time;

use crate::segment::Segment;

/// Which groups retention expires.
#[derive(Clone, Copy)]
pub(crate) struct Expiry {
    /// Groups that were last active before this time have expired.
    pub cutoff: Time,
    /// A segment is rewritten only once it has a group older than this, so that not every compaction rewrites it.
    overdue: Time,
    /// A segment with a group older than this is not sealed, since retention would soon write it again.
    near: Time,
}

impl Expiry {
    pub fn new(retention: Option<Duration>, now: Time) -> Self {
        let never = Time(i64::MIN);
        let Some(retention) = retention else { return Self { cutoff: never, overdue: never, near: never } };
        let cutoff = now.minus(retention);
        let near = cutoff.plus((retention / 4).min(Duration::from_hours(24)));
        Self { cutoff, overdue: cutoff.minus(Self::leeway(retention)), near }
    }

    /// The time by which a group that was last active at `time` is sure to be removed.
    pub fn time_of(time: Time, retention: Duration) -> Time {
        time.plus(retention).plus(Self::leeway(retention))
    }

    fn leeway(retention: Duration) -> Duration {
        (retention / 24).min(Duration::from_secs(3600))
    }

    pub fn takes_all_of(self, segment: &Segment) -> bool {
        segment.last_active.is_some_and(|times| times.1 < self.cutoff.0)
    }

    pub fn takes_some_of(self, segment: &Segment) -> bool {
        segment.last_active.is_some_and(|times| times.0 < self.cutoff.0)
    }

    pub fn is_near(self, segment: &Segment) -> bool {
        segment.last_active.is_some_and(|times| times.0 < self.near.0)
    }

    pub fn is_overdue(self, segment: &Segment) -> bool {
        segment.last_active.is_some_and(|times| times.0 < self.overdue.0)
    }
}
