//! The checker. It knows no database, no log and no fault: only what was seen.

use std::collections::{BTreeMap, BTreeSet};

use crate::seen::*;

const NOTHING_LOST: &str = "nothing acknowledged is lost";
const ONE_REPLY: &str = "each message is taken once and has one reply, in order";
const ONE_RUN: &str = "a tool call starts one run, which speaks once, after the reply";
const STEPS_ONCE: &str = "no finished step runs again";
const SENT_IN_ORDER: &str = "all that is said reaches the user, in order";
const SENT_ONCE: &str = "a send is repeated once at most, and only while its outcome is unknown";
const CRON_ONCE: &str = "a cron line starts one run each time";
const NO_SILENCE: &str = "staff are told of what failed";

#[derive(Default)]
struct Findings(BTreeMap<&'static str, Vec<String>>);

impl Findings {
    fn require(&mut self, holds: bool, promise: &'static str, case: impl FnOnce() -> String) -> bool {
        if !holds {
            self.0.entry(promise).or_default().push(case());
        }
        holds
    }
}

/// Each promise that was broken, and how.
pub(crate) fn check(seen: &Seen) -> BTreeMap<&'static str, Vec<String>> {
    let (mut findings, mut calls) = (Findings::default(), BTreeMap::<&str, Vec<&StepCall>>::new());
    seen.step_calls.iter().for_each(|call| calls.entry(&call.request.booking).or_default().push(call));
    for person in &seen.people {
        let (name, count) = (&person.name, person.threads.len());
        findings.require(count < 2, ONE_REPLY, || format!("{name} has {count} threads"));
        let log = person.threads.first().map_or(&[][..], Vec::as_slice);
        check_replies(&mut findings, person, log, seen);
        check_arrivals(&mut findings, person, log);
        for sent in person.sent.iter().filter(|sent| sent.text.starts_with(BOOK)) {
            check_booking(&mut findings, &sent.text, log, &calls.remove(&*sent.text).unwrap_or_default());
        }
    }
    findings.require(calls.is_empty(), ONE_RUN, || format!("nobody asked for {:?}", calls.keys()));
    findings
        .require(seen.ticks.is_sorted_by(|one, next| one < next), CRON_ONCE, || format!("{:?}", seen.ticks));
    findings.0
}

fn is_reply_to(reply: &str, message: &str) -> bool {
    reply.starts_with(&format!("{REPLY}{message} "))
}

fn check_replies(findings: &mut Findings, person: &Person, log: &[Logged], seen: &Seen) {
    let exchanges: Vec<_> = log.iter().filter(|logged| !logged.text.starts_with(CONFIRMATION)).collect();
    for Sent { text, is_acknowledged, .. } in &person.sent {
        findings.require(*is_acknowledged, NOTHING_LOST, || format!("no node would take `{text}`"));
        let is_logged = log.iter().any(|logged| logged.text == *text);
        findings.require(is_logged || !is_acknowledged, NOTHING_LOST, || format!("`{text}` is in no thread"));
    }
    let texts = || exchanges.iter().map(|logged| &logged.text).collect::<Vec<_>>();
    let is_in_order = exchanges.len() == 2 * person.sent.len()
        && exchanges.chunks(2).zip(&person.sent).all(|(pair, sent)| {
            let is_answer = is_reply_to(&pair[1].text, &sent.text) || pair[1].text.starts_with(APOLOGY);
            pair[0].is_users && pair[0].text == sent.text && !pair[1].is_users && is_answer
        });
    if !findings.require(is_in_order, ONE_REPLY, || format!("{} has {:?}", person.name, texts())) {
        return;
    }
    for (reply, Sent { text, replies, .. }) in exchanges.iter().skip(1).step_by(2).zip(&person.sent) {
        let agrees = replies.iter().all(|other| *other == reply.text);
        findings.require(agrees, ONE_REPLY, || {
            format!("`{text}` got {replies:?}, and the thread has `{}`", reply.text)
        });
        if reply.text.starts_with(APOLOGY) {
            let tries = seen.model_requests.get(text).copied().unwrap_or(0);
            findings.require(tries >= MODEL_TRIES, ONE_REPLY, || {
                format!("`{text}` was given up after {tries} tries")
            });
            findings
                .require(reply.is_reported, NO_SILENCE, || format!("the turn of `{text}` failed unnoticed"));
        }
    }
}

fn check_arrivals(findings: &mut Findings, person: &Person, log: &[Logged]) {
    let Person { name, received, event_ids, .. } = person;
    let is_gapless = event_ids.iter().copied().eq(1..=event_ids.len() as u64);
    findings.require(is_gapless, SENT_IN_ORDER, || format!("{name}'s stream had the events {event_ids:?}"));

    let mut arrivals = BTreeMap::<&str, Vec<&Received>>::new();
    let mut order = Vec::new();
    for arrival in received {
        let same = arrivals.entry(&arrival.text).or_default();
        order.extend(same.is_empty().then_some(&*arrival.text));
        same.push(arrival);
    }
    let (said, mut expected) = (log.iter().filter(|logged| !logged.is_users), Vec::new());
    for Logged { text, is_reported, .. } in said.clone() {
        // A send that was given up may or may not have arrived.
        let is_excused = *is_reported && !text.starts_with(APOLOGY) && !arrivals.contains_key(&**text);
        expected.extend((!is_excused && !expected.contains(&&**text)).then_some(&**text));
    }
    findings.require(order == expected, SENT_IN_ORDER, || format!("{name} got {order:?} of {expected:?}"));

    for (text, mut same) in arrivals {
        // Only apologies are alike, and then nothing tells which of them came twice.
        let (count, times_said) = (same.len(), said.clone().filter(|logged| logged.text == text).count());
        let most = if person.channel == Channel::Chat { times_said } else { 2 * times_said };
        findings.require(count <= most, SENT_ONCE, || format!("{name} got `{text}` {count} times"));
        findings.require(count >= times_said, SENT_IN_ORDER, || {
            format!("{name} got `{text}` only {count} times")
        });
        same.sort_by_key(|arrival| arrival.tried_at);
        if let ([first, second], 1) = (&same[..], times_said)
            && let Some((tried_at, again_at)) = first.tried_at.zip(second.tried_at)
        {
            let has_waited = again_at >= tried_at + STATUS_MILLIS;
            findings.require(has_waited, SENT_ONCE, || {
                format!("`{text}` went again with no wait for its status")
            });
            let was_unknown = first.status_taken_at.is_none_or(|taken_at| taken_at >= again_at);
            findings.require(was_unknown, SENT_ONCE, || {
                format!("`{text}` went again after its status was taken")
            });
        }
    }
}

fn check_booking(findings: &mut Findings, booking: &str, log: &[Logged], calls: &[&StepCall]) {
    let runs: BTreeSet<_> = calls.iter().map(|call| &call.request.run_id).collect();
    let prefix = format!("{CONFIRMATION}{booking} ");
    let confirmations: Vec<_> = (log.iter().enumerate())
        .filter_map(|(place, logged)| Some((place, logged.text.strip_prefix(&prefix)?.parse::<u64>().ok())))
        .collect();
    let asked = log.iter().position(|logged| logged.text == booking).unwrap_or(log.len());
    let is_answered = log.get(asked + 1).is_some_and(|reply| is_reply_to(&reply.text, booking));
    // A turn that failed may have got as far as its tool, or not.
    if !is_answered && runs.is_empty() && confirmations.is_empty() {
        return;
    }
    let is_once = runs.len() == 1 && matches!(confirmations[..], [(place, _)] if place > asked + 1);
    if !findings
        .require(is_once, ONE_RUN, || format!("`{booking}` has {runs:?}, confirmed at {confirmations:?}"))
    {
        return;
    }
    for (step, name) in STEPS.iter().enumerate() {
        let of_step = |step| calls.iter().filter(move |call| call.request.step == step);
        let keys: BTreeSet<_> = of_step(step).map(|call| &call.idempotency_key).collect();
        findings.require(keys.len() == 1, STEPS_ONCE, || {
            format!("`{name}` of `{booking}` had the keys {keys:?}")
        });

        let mut results: BTreeSet<_> = of_step(step + 1).map(|call| call.request.handed).collect();
        results.extend((step + 1 == STEPS.len()).then_some(confirmations[0].1));
        let has_one_result =
            results.len() == 1 && of_step(step).any(|call| results.contains(&Some(call.token)));
        findings.require(has_one_result, STEPS_ONCE, || format!("`{name}` of `{booking}` gave {results:?}"));

        // A node that was frozen may yet make the request of a step that it had begun, and nobody uses that answer.
        for StepCall { request, .. } in of_step(step) {
            let knew_better = |later: &&&StepCall| {
                let is_witness =
                    later.request.process == request.process || later.arrived_at < request.process.1;
                later.request.step > step && later.arrived_at < request.begun_at && is_witness
            };
            let is_repeat = calls.iter().any(|later| knew_better(&later));
            findings.require(!is_repeat, STEPS_ONCE, || {
                format!("`{name}` of `{booking}` ran after a later step")
            });
        }
    }
}

/// Shows how much the faults have touched.
pub(crate) fn summary(seen: &Seen) -> String {
    let count = |of: &dyn Fn(&Person) -> usize| seen.people.iter().map(of).sum::<usize>();
    let on = |channel| count(&|person| if person.channel == channel { person.sent.len() } else { 0 });
    let logged = |test: fn(&Logged) -> bool| {
        count(&|person| person.threads.iter().flatten().filter(|it| test(it)).count())
    };
    let steps: BTreeSet<_> = seen.step_calls.iter().map(|call| &call.idempotency_key).collect();
    let repeats = count(&|person| {
        let texts: Vec<_> =
            person.received.iter().map(|it| &it.text).filter(|it| !it.starts_with(APOLOGY)).collect();
        texts.len() - texts.iter().collect::<BTreeSet<_>>().len()
    });
    format!(
        "{} messages ({} chat, {} WhatsApp, {} email), {} bookings\n{} apologies, {} interrupted steps run again, {repeats} sends \
         repeated, {} sends given up and reported",
        count(&|person| person.sent.len()),
        on(Channel::Chat),
        on(Channel::WhatsApp),
        on(Channel::Email),
        logged(|logged| logged.text.starts_with(CONFIRMATION)),
        logged(|logged| logged.text.starts_with(APOLOGY)),
        seen.step_calls.len() - steps.len(),
        logged(|logged| logged.is_reported && !logged.text.starts_with(APOLOGY)),
    )
}
