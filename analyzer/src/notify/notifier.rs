//! The loops: one that looks at the store, and one for each webhook.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use callgauge_model::Time;
use itertools::Itertools;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::ledger::Ledger;
use super::notice::{Notice, Status, Topic};
use super::settings::{Pace, Target};
use super::webhook::{Attempt, Webhook};
use crate::regressions::Recent;
use crate::{Analyzer, Filter, Result, advice};

/// After a failure to send, the pause doubles from the first of these up to the second.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];

pub struct Notifier {
    analyzer: Analyzer,
    advice: advice::Settings,
    every: Duration,
    /// Each with what wakes its loop.
    webhooks: Vec<(Webhook, Notify)>,
}

impl Notifier {
    pub fn new(analyzer: Analyzer, advice: advice::Settings, pace: Pace, targets: &[Target]) -> Result<Self> {
        let webhook = |target| Webhook::new(target, analyzer.store()).map(|webhook| (webhook, Notify::new()));
        let webhooks = targets.iter().map(webhook).try_collect()?;
        Ok(Self { analyzer, advice, every: pace.every.0, webhooks })
    }

    /// Runs until `stop` is cancelled and the posts in flight are recorded. A look keeps a thread busy, so it needs two.
    pub async fn run(self, stop: CancellationToken) {
        let notifier = Arc::new(self);
        let senders =
            (0..notifier.webhooks.len()).map(|place| tokio::spawn(notifier.clone().send(place, stop.clone())));
        let senders = senders.collect_vec();
        stop.run_until_cancelled(notifier.watch()).await;
        futures::future::join_all(senders).await;
    }

    async fn watch(self: &Arc<Self>) {
        loop {
            let notifier = self.clone();
            // As a task of its own, a look that crashes does not end the next.
            let look = tokio::spawn(async move { notifier.analyzer.healing(|| notifier.look()).await });
            if let Ok(Err(error)) = look.await {
                tracing::error!(
                    cause = &error as &dyn Error,
                    "cannot look for regressions; trying again in {:?}",
                    self.every
                );
            }
            self.webhooks.iter().for_each(|(_, wake)| wake.notify_one());
            sleep(self.every).await;
        }
    }

    async fn look(&self) -> Result<()> {
        // The ledgers are read before the runs. Where one has grown since, another server may have seen newer runs.
        let mut counts = Vec::new();
        for (webhook, _) in &self.webhooks {
            counts.push(webhook.ledger.read().await?.0.events);
        }
        let now = Time::now();
        let engine = self.analyzer.engine(now).await?;
        let recent = Recent::find(&engine, &Filter::default()).await?;
        // A store that reads as empty may only be out of reach, which ends nothing.
        let Some([from, _]) = recent.range else { return Ok(()) };
        let week = Filter { since: Some(Time(from.saturating_mul(1_000_000))), ..Filter::default() };
        let mut current = Vec::new();
        for place in recent.places() {
            let findings = advice::advise(&engine, &place.narrow(&week), &self.advice, None).await?.findings;
            let unsafe_ones = findings.iter().filter(|finding| finding.safety);
            current.extend(unsafe_ones.map(|finding| Notice::of_finding(&place, finding)));
        }
        current.extend(recent.regressions.iter().map(Notice::from));
        let end = |told: &Notice| match &told.topic {
            Topic::Regression(place, subject) if recent.goes_on(place, subject) => None,
            _ if told.since.is_some_and(|since| since < from) => Some(Status::Expired),
            _ => Some(Status::Ended),
        };
        for ((webhook, _), count) in self.webhooks.iter().zip(counts) {
            let reconcile = |ledger: &mut Ledger| {
                (ledger.events == count).then(|| ledger.reconcile(&current, end, now.utc().timestamp_millis()))?;
                (ledger.events > count).then_some(())
            };
            webhook.ledger.update(reconcile).await?;
        }
        Ok(())
    }

    async fn send(self: Arc<Self>, place: usize, stop: CancellationToken) {
        let ((webhook, wake), number) = (&self.webhooks[place], place + 1);
        let [shortest, longest] = PAUSES;
        let mut backoff = shortest;
        while !stop.is_cancelled() {
            let attempt = webhook.send_next().await;
            match attempt.unwrap_or_else(|error| Attempt::Failed { reason: error.to_string(), pause: None }) {
                Attempt::Sent => backoff = shortest,
                Attempt::NothingToSend => drop(stop.run_until_cancelled(wake.notified()).await),
                Attempt::Claimed => drop(stop.run_until_cancelled(sleep(shortest)).await),
                Attempt::Failed { reason, pause } => {
                    let pause = pause.unwrap_or_default().max(backoff);
                    tracing::error!(
                        "cannot notify webhook {number} of [[notify]]: {reason}; trying again in {pause:?}"
                    );
                    backoff = (backoff * 2).min(longest).min(self.every);
                    stop.run_until_cancelled(sleep(pause)).await;
                }
            }
        }
    }
}
