//! Saying and asking: in the thread that the person is in, or to an address.

use std::collections::HashSet;
use std::time::Duration;

use deskbell_sdk::internal::{self, Speech};
use deskbell_sdk::{Approver, Delivery, ErrorKind, File, Result};
use serde_json::value::RawValue;

use super::effects::Effect;
use super::host::{ActiveRun, Begun};
use super::journal::{Kind, State};
use crate::runtime::channel::Recipient;
use crate::runtime::names::check_key;
use crate::runtime::{lasting, storage_error};
use crate::store::{Outgoing, Question, new_id};
use crate::telemetry::Scope;

const MOST_CHOICES: usize = 20;

pub(super) struct Words {
    pub(super) to: Option<Recipient>,
    pub(super) outgoing: Outgoing,
    pub(super) files: Vec<File>,
    pub(super) question: Option<Question>,
}

impl ActiveRun {
    pub(super) async fn say_words(
        &self,
        name: String,
        speech: Speech,
        wait: Option<Duration>,
    ) -> Result<Delivery> {
        let operation = self.begin(name, Kind::Say)?;
        let to = self.recipient(&operation, &speech).await?;
        let effect = |waiter| {
            let mut words = self.words(&format!("what `{}` says", operation.name), speech, to)?;
            words.outgoing.terms.waiter = waiter;
            Ok(Effect::Speak(Box::new(words)))
        };
        let Some(wait) = wait else {
            // Nothing that follows can depend on it, so a dry run goes past.
            if operation.recorded.is_none() && !self.is_dry {
                self.record(&operation, State::Done(Box::default()), effect(None)?).await?;
            }
            return Ok(Delivery::Pending);
        };
        let (until, waiter) =
            (self.runtime.clock.now().after(wait), (self.claim.run.id.clone(), operation.key.clone()));
        let delivery = self.wait_for_signal(
            &operation,
            &operation.key,
            until,
            || effect(Some(waiter)),
            |value| Ok(State::Done(value)),
        );
        Ok(decode(delivery.await?)?.unwrap_or(Delivery::Pending))
    }

    pub(super) async fn ask_question(
        &self,
        name: String,
        question: internal::Question,
    ) -> Result<Option<String>> {
        let internal::Question { speech, choices, timeout } = question;
        let (operation, now) = (self.begin(name, Kind::Ask)?, self.runtime.clock.now());
        let (to, expires_at) = (self.recipient(&operation, &speech).await?, now.after(timeout));
        let open = || {
            let mut words = self.words(&format!("the question `{}`", operation.name), speech, to)?;
            check_choices(&choices)?;
            words.question = Some(Question {
                id: new_id("question"),
                run_id: self.claim.run.id.clone(),
                signal: operation.key.clone(),
                thread_id: String::new(),
                addressee: Approver::User,
                call: None,
                sent_at: None,
                created_at: now,
                choices,
                expires_at,
            });
            Ok(Effect::Speak(Box::new(words)))
        };
        decode(
            self.wait_for_signal(&operation, &operation.key, expires_at, open, |answer| {
                Ok(State::Done(answer))
            })
            .await?,
        )
    }

    fn words(&self, what: &str, speech: Speech, to: Option<Recipient>) -> Result<Words> {
        let mut outgoing = self.runtime.outgoing(what, &speech)?;
        outgoing.run_id = Some(self.claim.run.id.clone());
        outgoing.terms.origin_thread_id =
            self.claim.run.speaks_in().filter(|_| to.is_some()).map(str::to_owned);
        // Here, since the words may enter the outbox with the end of another trace's turn.
        outgoing.terms.trace = Scope::current().traceparent();
        outgoing.terms.address = to.as_ref().and_then(|to| to.person.address.clone());
        Ok(Words { to, outgoing, files: speech.files, question: None })
    }

    /// That no channel takes an address is recorded, so that a replay goes the same way when one does.
    async fn recipient(&self, operation: &Begun, speech: &Speech) -> Result<Option<Recipient>> {
        let address = match (&operation.recorded, &speech.to) {
            (Some(State::Failed(failure)), _) => return Err(lasting(failure.kind, failure.message.clone())),
            (None, Some(address)) => address,
            (None, None) if speech.via.is_some() => {
                return Err(lasting(
                    ErrorKind::Invalid,
                    format!("`{}` has `via` and no `to`", operation.name),
                ));
            }
            _ => return Ok(None),
        };
        self.stop_if_dry(operation).await;
        let runtime = &self.runtime;
        let (via, from) = (speech.via.as_deref(), self.claim.run.speaks_in());
        if via.is_none() {
            let choose = || runtime.likeliest_recipient(address, speech.template.is_some(), from);
            if let Some(recipient) =
                self.in_flight(runtime.outlast_outage(choose)).await.map_err(storage_error)?
            {
                return Ok(Some(recipient));
            }
        }
        match runtime.recipient(address, via) {
            Ok(recipient) => Ok(Some(recipient)),
            Err(error) => self
                .record(operation, State::Failed(runtime.failure(&error)), Effect::None)
                .await
                .and(Err(error)),
        }
    }
}

fn decode<T: serde::de::DeserializeOwned>(value: Option<Box<RawValue>>) -> Result<Option<T>> {
    Ok(serde_json::from_str(value.as_deref().map_or("null", RawValue::get))?)
}

fn check_choices(choices: &[String]) -> Result<()> {
    choices.iter().try_for_each(|choice| check_key("a choice", choice.trim()))?;
    let distinct: HashSet<_> = choices.iter().map(|choice| choice.trim().to_lowercase()).collect();
    if choices.len() > MOST_CHOICES || distinct.len() < choices.len() {
        return Err(lasting(
            ErrorKind::Invalid,
            format!("a question has at most {MOST_CHOICES} choices, all different"),
        ));
    }
    Ok(())
}
