//! The checker. It knows no database, no log and no fault: only what was seen.

use std::collections::{BTreeMap, BTreeSet};

use crate::seen::*;

/// The longest between two tries at the model: its silence, and a pause.
const NEXT_TRY_MILLIS: u64 = 10_000;

const NOTHING_LOST: &str = "nothing acknowledged is lost";
const ONE_REPLY: &str = "each message is taken once and has one reply, in order";
const ANSWER_KEPT: &str = "a turn goes on from the tool call that it has recorded";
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
    let (mut findings, mut bookings) = (Findings::default(), BTreeMap::<&str, Steps<'_>>::new());
    for call in &seen.step_calls {
        bookings.entry(&call.request.booking).or_default().calls.push(call);
    }
    for result in &seen.step_results {
        bookings.entry(&result.booking).or_default().results.push(result);
    }
    for person in &seen.people {
        let (name, count) = (&person.name, person.threads.len());
        findings.require(count < 2, ONE_REPLY, || format!("{name} has {count} threads"));
        let log = person.threads.first().map_or(&[][..], Vec::as_slice);
        check_replies(&mut findings, person, log, seen);
        check_order(&mut findings, person, log);
        check_repeats(&mut findings, person, log, seen);
        for sent in person.sent.iter().filter(|sent| sent.text.starts_with(BOOK)) {
            check_booking(&mut findings, &sent.text, log, &bookings.remove(&*sent.text).unwrap_or_default());
        }
    }
    findings.require(bookings.is_empty(), ONE_RUN, || format!("nobody asked for {:?}", bookings.keys()));
    for (text, ModelRequests { calls, .. }) in &seen.model_requests {
        findings.require(calls.len() < 2, ANSWER_KEPT, || format!("`{text}` went on from {calls:?}"));
    }
    // The last may have been due only just before the look.
    let is_each_once =
        seen.ticks.is_sorted_by(|one, next| one < next) && seen.ticks.len() + 1 >= seen.minutes;
    findings.require(is_each_once, CRON_ONCE, || format!("{:?} in {} minutes", seen.ticks, seen.minutes));
    findings.0
}

#[derive(Default)]
struct Steps<'a> {
    calls: Vec<&'a StepCall>,
    results: Vec<&'a StepResult>,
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
            let tries = seen.model_requests.get(text).map_or(&[][..], |requests| &requests.arrivals);
            let is_near = |hang_up: &u64| tries.iter().any(|at| at.abs_diff(*hang_up) <= NEXT_TRY_MILLIS);
            let may_have_lost_one = seen.model_hang_ups.iter().any(is_near);
            findings.require(tries.len() >= MODEL_TRIES || may_have_lost_one, ONE_REPLY, || {
                format!("`{text}` was given up after {} tries", tries.len())
            });
            findings
                .require(reply.has_failed, NO_SILENCE, || format!("the turn of `{text}` failed unnoticed"));
        }
    }
}

fn check_order(findings: &mut Findings, Person { name, received, event_ids, .. }: &Person, log: &[Logged]) {
    let is_gapless = event_ids.iter().copied().eq(1..=event_ids.len() as u64);
    findings.require(is_gapless, SENT_IN_ORDER, || format!("{name}'s stream had the events {event_ids:?}"));

    // A send that was given up may have arrived, or not. Apologies are alike, so one such leaves the place of all open.
    let said = || log.iter().filter(|logged| !logged.is_users);
    let is_certain = |text: &&str| said().all(|logged| logged.text != *text || !logged.is_given_up);
    let firsts = |texts: Vec<&str>| {
        let mut known = BTreeSet::new();
        texts
            .into_iter()
            .filter(|text| is_certain(text) && known.insert(*text))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let order = firsts(received.iter().map(|arrival| &*arrival.text).collect());
    let expected = firsts(said().map(|logged| &*logged.text).collect());
    let is_in_order = keeps_order(&order, &expected, received);
    findings.require(is_in_order, SENT_IN_ORDER, || format!("{name} got {order:?} of {expected:?}"));

    let apologies = received.iter().filter(|arrival| arrival.text.starts_with(APOLOGY)).count();
    let owed = said().filter(|logged| logged.text.starts_with(APOLOGY) && !logged.is_given_up).count();
    findings
        .require(apologies >= owed, SENT_IN_ORDER, || format!("{name} got {apologies} of {owed} apologies"));
}

/// A send that Meta took and then failed is overtaken by those that set out before any node knew of the failure, and by no others.
fn keeps_order(order: &[String], expected: &[String], received: &[Received]) -> bool {
    let place = |text: &String| order.iter().position(|arrived| arrived == text);
    let first = |text: &String| received.iter().find(|arrival| arrival.text == *text);
    let may_overtake = |later, earlier| {
        let times =
            first(later).and_then(|it| it.tried_at).zip(first(earlier).and_then(|it| it.failure_taken_at));
        times.is_some_and(|(tried_at, known_at)| tried_at <= known_at)
    };
    order.len() == expected.len()
        && expected.iter().enumerate().all(|(index, earlier)| {
            place(earlier).is_some()
                && expected[index + 1..]
                    .iter()
                    .all(|later| place(earlier) < place(later) || may_overtake(later, earlier))
        })
}

fn check_repeats(findings: &mut Findings, person: &Person, log: &[Logged], seen: &Seen) {
    let (mut arrivals, mut unexplained) = (BTreeMap::<&str, Vec<&Received>>::new(), Vec::new());
    person.received.iter().for_each(|arrival| arrivals.entry(&arrival.text).or_default().push(arrival));
    for (text, mut same) in arrivals {
        let (count, times_said) = (same.len(), log.iter().filter(|logged| logged.text == text).count());
        let most = if person.channel == Channel::Chat { times_said } else { 2 * times_said };
        findings.require(count <= most, SENT_ONCE, || format!("{} got `{text}` {count} times", person.name));
        same.sort_by_key(|arrival| arrival.tried_at);
        // Of several apologies, nothing tells which came twice.
        let ([first, second], 1) = (&same[..], times_said) else { continue };

        let (from, until) =
            (first.arrived_at.min(second.arrived_at), first.arrived_at.max(second.arrived_at));
        let may_have_lost_answer = seen.troubles.iter().any(|(start, end)| *start <= until && from <= *end);
        unexplained.extend((!may_have_lost_answer).then_some(text));
        if person.channel == Channel::WhatsApp {
            let times = first.tried_at.zip(second.tried_at);
            let has_waited = times.is_some_and(|(tried_at, again_at)| again_at >= tried_at + STATUS_MILLIS);
            findings.require(has_waited, SENT_ONCE, || {
                format!("`{text}` went again with no wait for its status")
            });
            let was_unknown = first.status_taken_at.is_none_or(|taken_at| Some(taken_at) >= second.tried_at);
            findings.require(was_unknown, SENT_ONCE, || {
                format!("`{text}` went again after its status was taken")
            });
        }
    }
    let is_explained = unexplained.len() <= person.unanswered_sends;
    findings.require(is_explained, SENT_ONCE, || {
        format!("{unexplained:?} went again, though answered and with all nodes ready")
    });
}

fn check_booking(
    findings: &mut Findings,
    booking: &str,
    log: &[Logged],
    Steps { calls, results }: &Steps<'_>,
) {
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

        let results = || results.iter().filter(|result| result.step == step);
        let mut tokens: BTreeSet<_> = of_step(step + 1).map(|call| call.request.handed).collect();
        tokens.extend(results().map(|result| Some(result.token)));
        tokens.extend((step + 1 == STEPS.len()).then_some(confirmations[0].1));
        let has_one_result =
            tokens.len() == 1 && of_step(step).any(|call| tokens.contains(&Some(call.token)));
        findings.require(has_one_result, STEPS_ONCE, || format!("`{name}` of `{booking}` gave {tokens:?}"));

        // A node that was frozen may yet make the request of a step that it had come to, and nobody uses that answer.
        for StepCall { request: StepRequest { process: (process, started_at), begun_at, .. }, .. } in
            of_step(step)
        {
            let could_know = |result: &&StepResult| result.process == *process || result.at < *started_at;
            let is_repeat = results().any(|result| result.at < *begun_at && could_know(result));
            findings.require(!is_repeat, STEPS_ONCE, || {
                format!("`{name}` of `{booking}` ran after it had finished")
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
        logged(|logged| logged.is_given_up),
    )
}
