//! Sends one webhook the events of its ledger, in order.

use std::time::Duration;

use callgauge_model::Time;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, redirect};

use super::ledger::{Claim, Ledger, LedgerFile};
use super::notice::Message;
use super::settings::Target;
use crate::{Error, Result};

/// How long a webhook has to answer.
const TIMEOUT: Duration = Duration::from_secs(10);
/// How long a claim lasts: the time to post, and to record that.
const CLAIM: Duration = Duration::from_secs(25);
const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(10);

pub struct Webhook {
    pub ledger: LedgerFile,
    target: Target,
    client: Client,
    /// Tells this process's claims from those of others.
    holder: u64,
}

pub enum Attempt {
    Sent,
    NothingToSend,
    /// Another server is sending.
    Claimed,
    /// The reason is fit for a log. The webhook may have asked for a pause.
    Failed {
        reason: String,
        pause: Option<Duration>,
    },
}

impl Webhook {
    pub fn new(target: &Target, store: &callgauge_store::Store) -> Result<Self> {
        // A redirect would turn the post into a GET, and lose it.
        let client = Client::builder().timeout(TIMEOUT).redirect(redirect::Policy::none()).user_agent("callgauge");
        Ok(Self {
            ledger: LedgerFile::new(store.clone(), &target.id()),
            target: target.clone(),
            client: client.build().map_err(Error::failed)?,
            holder: rand::random(),
        })
    }

    /// Tries to send the next message. Its events leave the ledger only once the webhook has taken it.
    pub async fn send_next(&self) -> Result<Attempt> {
        let claim = |ledger: &mut Ledger| {
            let now = Time::now().utc().timestamp_millis();
            ledger.claim.is_none_or(|claim| claim.holder == self.holder || claim.until < now).then_some(())?;
            ledger.claim = Some(Claim { holder: self.holder, until: now + CLAIM.as_millis() as i64 });
            Message::next(&ledger.unsent, self.target.format)
        };
        if self.ledger.read().await?.0.unsent.is_empty() {
            return Ok(Attempt::NothingToSend);
        }
        let Some(message) = self.ledger.update(claim).await? else { return Ok(Attempt::Claimed) };
        let attempt = self.post(&message).await;
        let record = |ledger: &mut Ledger| {
            ledger.unsent.retain(|unsent| !(matches!(attempt, Attempt::Sent) && message.events.contains(&unsent.id)));
            ledger.claim.take_if(|claim| claim.holder == self.holder);
            Some(())
        };
        // Giving up here would send the message again, so a store that is out of reach is waited for.
        while let Err(error) = self.ledger.update(record).await {
            tracing::error!(cause = &error as &dyn std::error::Error, "cannot record a notification; trying again");
            tokio::time::sleep(TIMEOUT).await;
        }
        Ok(attempt)
    }

    /// The client's own errors name the address, and an answer may repeat it, so neither is passed on.
    async fn post(&self, message: &Message) -> Attempt {
        let request = self.client.post(self.target.url.0.clone()).header(CONTENT_TYPE, "application/json");
        let (reason, pause) = match request.body(message.body.to_string()).send().await {
            Ok(answer) if answer.status().is_success() => return Attempt::Sent,
            Ok(answer) => {
                let seconds = answer.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
                let pause = seconds.map(|seconds| Duration::from_secs(seconds).min(LONGEST_RETRY_AFTER));
                (format!("it answered {}", answer.status()), pause)
            }
            Err(error) if error.is_timeout() => (format!("it did not answer within {TIMEOUT:?}"), None),
            Err(error) if error.is_connect() => ("no connection could be made, or its certificate is bad".into(), None),
            Err(_) => ("the connection broke".into(), None),
        };
        Attempt::Failed { reason, pause }
    }
}
