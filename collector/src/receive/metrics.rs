//! Accounts for every request and every record: received = stored + ignored + refused.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::{Accepted, Refusal};
use crate::otlp::Signal;

/// A sender that keeps failing must not flood the log.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

type Counters<const LABELS: usize> = Family<[(&'static str, &'static str); LABELS], Counter>;

pub(super) struct Metrics {
    received: Counters<1>,
    stored: Counters<1>,
    ignored: Counters<2>,
    refused: Counters<2>,
    requests_accepted: Counter,
    requests_refused: Counters<1>,
    acknowledgement: Histogram,
    last_logged: Mutex<HashMap<&'static str, Instant>>,
}

impl Metrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self {
            received: Family::default(),
            stored: Family::default(),
            ignored: Family::default(),
            refused: Family::default(),
            requests_accepted: Counter::default(),
            requests_refused: Family::default(),
            acknowledgement: Histogram::new(exponential_buckets(0.001, 2.0, 14)),
            last_logged: Mutex::default(),
        };
        registry.register(
            "records_received",
            "Spans, log records and data points decoded: those stored, ignored and refused",
            metrics.received.clone(),
        );
        registry.register("records_stored", "Records made durable, resent ones included", metrics.stored.clone());
        registry.register(
            "records_ignored",
            "Records left out on purpose, for the reason `metrics` or `unrelated_log`",
            metrics.ignored.clone(),
        );
        registry.register(
            "records_refused",
            "Records reported to their sender as not stored, for the reason `bad_trace_id`, `bad_span_id`, \
             `mistyped_field`, `forgotten_run` or `store_failing`",
            metrics.refused.clone(),
        );
        registry.register("requests_accepted", "OTLP requests acknowledged", metrics.requests_accepted.clone());
        registry.register(
            "requests_refused",
            "OTLP requests answered with an error, for a reason such as `busy`, `too_large`, `malformed`, \
             `unauthenticated` or `store_failing`",
            metrics.requests_refused.clone(),
        );
        registry.register(
            "acknowledgement_seconds",
            "The time from a request's headers to its acknowledgement",
            metrics.acknowledgement.clone(),
        );
        // A series that starts at zero shows its first increase.
        for signal in [Signal::Traces, Signal::Logs, Signal::Metrics] {
            metrics.count_records(&Accepted {
                signal,
                received: 0,
                ignored: [].into(),
                refused: [].into(),
                own: false,
            });
        }
        metrics
    }

    pub fn count_records(&self, accepted: &Accepted) {
        let signal = match accepted.signal {
            Signal::Traces => ("signal", "traces"),
            Signal::Logs => ("signal", "logs"),
            Signal::Metrics => ("signal", "metrics"),
        };
        self.received.get_or_create(&[signal]).inc_by(accepted.received);
        self.stored.get_or_create(&[signal]).inc_by(accepted.stored());
        for (family, counts) in [(&self.ignored, &accepted.ignored), (&self.refused, &accepted.refused)] {
            for (reason, count) in counts {
                family.get_or_create(&[signal, ("reason", reason)]).inc_by(*count);
            }
        }
    }

    pub fn count_acceptance(&self, started: Instant) {
        self.requests_accepted.inc();
        self.acknowledgement.observe(started.elapsed().as_secs_f64());
    }

    pub fn count_refusal(&self, refusal: &Refusal) {
        let reason = refusal.into();
        self.requests_refused.get_or_create(&[("reason", reason)]).inc();
        if self.is_due_in_log(reason) {
            match refusal {
                Refusal::StoreFailing(cause) => {
                    tracing::error!(cause = cause as &dyn Error, "cannot write to the store")
                }
                _ => tracing::warn!("refused a request: {refusal}"),
            }
        }
    }

    fn is_due_in_log(&self, reason: &'static str) -> bool {
        let mut last_logged = self.last_logged.lock().unwrap_or_else(PoisonError::into_inner);
        let due = last_logged.get(reason).is_none_or(|last| last.elapsed() >= LOG_INTERVAL);
        if due {
            last_logged.insert(reason, Instant::now());
        }
        due
    }
}
