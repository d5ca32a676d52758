//! The clients. Each person sends a message until it is acknowledged, sometimes once more, and then the next.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use deskbell_sdk::Result;
use fastrand::Rng;
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;

use crate::app::AGENT;
use crate::seen::{
    APOLOGY, BOOK, CONFIRMATION, Channel, Person, REPLY, Received, STATUS_MILLIS, Seen, Sent, now,
};
use crate::services::DOOMED;
use crate::site::{KEY, LEASE, Site};
use crate::{lock, reading};

const MESSAGES_EACH: usize = 10;
const WRITING_AT_ONCE: usize = 48;
const RETRY_PAUSE: Duration = Duration::from_millis(150);
/// For an acknowledgement and, at the end, for anything more to arrive. It outlasts a send's third retry.
const PATIENCE: Duration = Duration::from_secs(90);
/// Then a caller asks only for the acknowledgement: a reply can be held up by a suspect for as long as nodes keep dying.
const REPLY_PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Crowd<'a> {
    site: &'a Site,
    pub(crate) messages: usize,
    people: Vec<(Arc<Mutex<Person>>, u64)>,
    /// How many messages may be begun, and how many have been.
    counts: watch::Sender<(usize, usize)>,
    writing: Mutex<BTreeSet<usize>>,
    began: Instant,
}

impl<'a> Crowd<'a> {
    pub(crate) fn new(site: &'a Site, messages: usize, mut random: Rng) -> Self {
        let person = |index: usize| {
            let name = format!("p{index}");
            let message = |number| {
                let verb = match random.usize(..500) {
                    0 => DOOMED,
                    1..=100 => BOOK,
                    _ => "hello ",
                };
                Sent { text: format!("{verb}{name} m{number}"), is_acknowledged: false, replies: Vec::new() }
            };
            let sent = (0..MESSAGES_EACH.min(messages - index * MESSAGES_EACH)).map(message).collect();
            let channel = [Channel::Chat, Channel::WhatsApp, Channel::Email][index % 3];
            let (received, event_ids, unanswered_sends, threads) = Default::default();
            (
                Arc::new(
                    Person { name, channel, sent, received, event_ids, unanswered_sends, threads }.into(),
                ),
                random.u64(..),
            )
        };
        let people = (0..messages.div_ceil(MESSAGES_EACH)).map(person).collect();
        Self {
            site,
            messages,
            people,
            counts: watch::Sender::new((0, 0)),
            writing: Mutex::default(),
            began: Instant::now(),
        }
    }

    pub(crate) fn let_write(&self, count: usize) {
        self.counts.send_modify(|(allowed, _)| *allowed = count);
    }

    pub(crate) async fn has_written(&self, count: usize) {
        let _ = self.counts.subscribe().wait_for(|(_, begun)| *begun >= count).await;
    }

    /// Has `spoil` spoil the next send to each person who is writing. It gives whether that arrives with no answer.
    pub(crate) fn spoil_sends(&self, mut spoil: impl FnMut(Channel, &str) -> bool) {
        for index in lock(&self.writing).iter() {
            let (channel, address) = self.address_of(*index);
            lock(&self.people[*index].0).unanswered_sends += usize::from(spoil(channel, &address));
        }
    }

    fn address_of(&self, index: usize) -> (Channel, String) {
        let Person { name, channel, .. } = &*lock(&self.people[index].0);
        match channel {
            Channel::Chat => (*channel, name.clone()),
            Channel::WhatsApp => (*channel, format!("+1202{:07}", 2_000_000 + index)),
            Channel::Email => (*channel, format!("{name}@people.example")),
        }
    }

    pub(crate) async fn write(&self) -> Result<()> {
        stream::iter(0..self.people.len())
            .for_each_concurrent(WRITING_AT_ONCE, |index| self.write_as(index))
            .await;
        Ok(())
    }

    async fn write_as(&self, index: usize) {
        let (person, mut random) = (&self.people[index].0, Rng::with_seed(self.people[index].1));
        let (count, mut counts) = (lock(person).sent.len(), self.counts.subscribe());
        lock(&self.writing).insert(index);
        for number in 0..count {
            let begin =
                |(allowed, begun): &mut (usize, usize)| (*begun < *allowed).then(|| *begun += 1).is_some();
            while !self.counts.send_if_modified(begin) {
                let _ = counts.wait_for(|(allowed, begun)| begun < allowed).await;
            }
            let (began, waits, is_repeated) = (Instant::now(), random.bool(), random.usize(..20) == 0);
            let still_waits = || waits && began.elapsed() < REPLY_PATIENCE;
            while !self.send(index, number, still_waits()).await && began.elapsed() < PATIENCE {
                sleep(RETRY_PAUSE).await;
            }
            if is_repeated {
                self.send(index, number, still_waits()).await;
            }
            if number == 0 && lock(person).channel == Channel::Chat {
                tokio::spawn(follow(self.site.addresses.clone(), person.clone()));
            }
        }
        lock(&self.writing).remove(&index);
    }

    /// Gives whether it was acknowledged.
    async fn send(&self, index: usize, number: usize, waits: bool) -> bool {
        let (person, (channel, address)) = (&self.people[index].0, self.address_of(index));
        let text = lock(person).sent[number].text.clone();
        let answer = match channel {
            Channel::Chat => self.chat(&address, &text, waits).await,
            Channel::WhatsApp => self.site.providers.text(&address, number, &text).await.then_some(None),
            Channel::Email => self.site.providers.mail(&address, number, &text).await.then_some(None),
        };
        let Some(reply) = answer else { return false };
        let sent = &mut lock(person).sent[number];
        sent.is_acknowledged = true;
        sent.replies.extend(reply);
        true
    }

    /// With an acknowledgement, gives the reply if there was one.
    async fn chat(&self, name: &str, text: &str, waits: bool) -> Option<Option<String>> {
        let request = self.site.addresses.request(Method::POST, &format!("/v1/agents/{AGENT}/chat"))?;
        let request = if waits { request } else { request.header("prefer", "respond-async") };
        let body = json!({ "thread_id": name, "user": name, "message": text });
        let answer =
            request.bearer_auth(KEY).header("idempotency-key", text).json(&body).send().await.ok()?;
        let (is_success, answer) = (answer.status().is_success(), answer.json::<Value>().await.ok()?);
        (is_success || answer["code"] == "turn_failed")
            .then(|| answer["reply"]["content"].as_str().map(str::to_owned))
    }

    /// Waits until all has arrived or nothing more does, and then for any repeats.
    pub(crate) async fn wait_and_look(&self) -> Result<Seen> {
        let (mut waiting, mut news): (Vec<_>, _) = ((0..self.people.len()).collect(), (0, Instant::now()));
        while !waiting.is_empty() && news.1.elapsed() < PATIENCE {
            sleep(Duration::from_millis(500)).await;
            waiting.retain(|index| !has_all(&self.look_at(*index)));
            let arrived = waiting.iter().map(|index| self.look_at(*index).received.len()).sum::<usize>()
                + waiting.len();
            news = if arrived == news.0 { news } else { (arrived, Instant::now()) };
        }
        sleep(2 * LEASE + Duration::from_millis(STATUS_MILLIS)).await;

        let minutes = usize::try_from(self.began.elapsed().as_secs() / 60)?;
        let mut threads = reading::threads_by_person(&self.site.addresses).await?;
        let person = |index| {
            let person = self.look_at(index);
            Person { threads: threads.remove(&person.name).unwrap_or_default(), ..person }
        };
        let people = (0..self.people.len()).map(person).collect();
        if let Some(stray) = threads.keys().next() {
            return Err(format!("a thread starts with a message that nobody sent, of {stray:?}").into());
        }
        let (services, ticks) = (&self.site.services, reading::ticks(&self.site.addresses).await?);
        Ok(Seen {
            people,
            ticks,
            minutes,
            step_results: self.site.step_results()?,
            troubles: lock(&self.site.addresses.troubles).clone(),
            model_requests: lock(&services.model_requests).clone(),
            model_hang_ups: self.site.model_hang_ups(),
            step_calls: lock(&services.step_calls).clone(),
        })
    }

    fn look_at(&self, index: usize) -> Person {
        let ((channel, address), person) = (self.address_of(index), lock(&self.people[index].0).clone());
        match channel {
            Channel::Chat => person,
            Channel::WhatsApp => Person { received: self.site.providers.on_phone(&address), ..person },
            Channel::Email => Person { received: self.site.providers.in_mailbox(&address), ..person },
        }
    }
}

/// Only says when to stop waiting. The checker judges.
fn has_all(Person { sent, received, .. }: &Person) -> bool {
    let count = |start: &str| received.iter().filter(|arrival| arrival.text.starts_with(start)).count();
    let has = |start, sent: &Sent| count(&format!("{start}{} ", sent.text)) > 0;
    let is_confirmed =
        |sent: &Sent| !sent.text.starts_with(BOOK) || !has(REPLY, sent) || has(CONFIRMATION, sent);
    sent.iter().filter(|sent| !has(REPLY, sent)).count() <= count(APOLOGY) && sent.iter().all(is_confirmed)
}

/// Follows a thread's stream from node to node.
async fn follow(addresses: Arc<crate::nodes::Addresses>, person: Arc<Mutex<Person>>) {
    let listen = async || {
        let name = lock(&person).name.clone();
        let last = lock(&person).event_ids.last().copied();
        let request = addresses.request(Method::GET, &format!("/v1/threads/{name}/events"))?.bearer_auth(KEY);
        let request =
            request.header("accept", "text/event-stream").header("last-event-id", last.unwrap_or(0));
        let answer = request.send().await.ok()?.error_for_status().ok()?;
        let mut events = sse_stream::SseByteStream::new(answer.bytes_stream());
        loop {
            let event: Value = serde_json::from_str(&events.next().await?.ok()?.data.unwrap_or_default())
                .unwrap_or_default();
            let mut person = lock(&person);
            person.event_ids.extend(event["id"].as_u64());
            if event["name"] == "message" && event["data"]["role"] == "assistant" {
                let text = event["data"]["content"].as_str()?.to_owned();
                person.received.push(Received::at(now(), text));
                // A turn that failed may have started a run, so after an apology there is no telling.
                if has_all(&person)
                    && !person.received.iter().any(|arrival| arrival.text.starts_with(APOLOGY))
                {
                    return Some(());
                }
            }
        }
    };
    while listen().await.is_none() {
        sleep(RETRY_PAUSE).await;
    }
}
