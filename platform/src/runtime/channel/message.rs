//! Accepting a message that came by a channel.

use std::time::Duration;

use deskbell_sdk::hooks::BeforeTurn;
use deskbell_sdk::{File, Role, Severity};
use serde_json::{Value, json};

use super::consent::ChangeOfMind;
use super::contacts::current_thread;
use super::receive::hear;
use super::{Arrival, Attached, Channel};
use crate::clock::Timestamp;
use crate::runtime::answers::take_answer;
use crate::runtime::linking::{Writer, take_codes};
use crate::runtime::turn::{Origin, TurnInput, enqueue};
use crate::runtime::{Agent, Runtime};
use crate::store::{
    Connection, Contact, FileData, LockedThread, MessageData, NewEvent, OptOut, Outgoing, Result, TurnClaim,
    new_id,
};

const LONGEST_EXCERPT: usize = 500;
/// A longer message neither starts nor prolongs the wait for more.
const LONGEST_IN_BURST: usize = 300;
/// Providers count whole seconds, by a clock of their own.
const CLOCK_SLACK: Duration = Duration::from_secs(5);

/// Who wrote, with their contact locked, and the provider's id and time for what they wrote.
pub(super) struct LockedSender<'a> {
    pub(super) runtime: &'a Runtime,
    pub(super) channel: &'a Channel,
    pub(super) contact: Contact,
    /// As the message came. On a threaded channel, it has named one of theirs.
    pub(super) has_thread: bool,
    pub(super) provider_id: &'a str,
    pub(super) at: Timestamp,
}

/// With a `node`, a turn that starts at once is claimed for it.
pub(super) async fn take_message(
    connection: &mut Connection,
    mut sender: LockedSender<'_>,
    arrival: &Arrival,
    node: Option<&str>,
) -> Result<Option<TurnClaim>> {
    let LockedSender { runtime, channel, provider_id, at, .. } = sender;
    let referred = match &arrival.refers_to {
        Some(id) => connection.message_by_provider_id(&channel.id, id, &sender.contact.id).await?,
        None => None,
    };
    // Quoting a question names it, as its buttons do.
    let question_id = arrival
        .question_id
        .as_deref()
        .or(referred.as_ref().and_then(|message| Some(message.question.as_ref()?.id.as_str())));
    let mut locked = sender.lock_thread(connection, question_id).await?;
    let mut supplement = sender.supplement(connection, &locked.thread.id, arrival, referred.as_ref()).await?;
    let mut whole =
        supplement.text.map_or_else(|| arrival.text.clone(), |more| format!("{}\n\n{more}", arrival.text));
    whole.truncate(whole.floor_char_boundary(runtime.limits.message_bytes));
    let mut reply_context = arrival.threading.as_ref().map(|threading| threading.reply_context.clone());
    let texts = [whole.as_str(), supplement.context.as_deref().unwrap_or_default()];
    let codes = take_codes(connection, runtime, &mut locked, &texts, sender.writer(arrival)).await?;
    // A mail's subject is in both contexts.
    let fields =
        reply_context.iter_mut().filter_map(Value::as_object_mut).flat_map(|fields| fields.values_mut());
    let fields = fields.filter_map(|field| if let Value::String(text) = field { Some(text) } else { None });
    fields.chain(&mut supplement.context).chain([&mut whole]).for_each(|text| codes.redact(text));
    let text = whole.as_str();
    let known_as = match &arrival.threading {
        Some(threading) => {
            threading.known_as.as_ref().filter(|_| threading.is_verified).map(|id| threading.inbox_id(id))
        }
        None => Some(provider_id.to_owned()),
    };
    if let Some(id) = known_as {
        // A later quote would carry the words past a hook that has changed or refused them.
        let is_screened =
            runtime.registry.agents.get(&locked.thread.agent).is_some_and(Agent::has_hook::<BeforeTurn>);
        let quotable = if is_screened { String::new() } else { excerpt(text) };
        connection.remember_arrival(&channel.id, &id, &locked.thread.id, &quotable).await?;
    }
    let is_from_person = arrival.set_aside.is_none();
    let has_released = is_from_person && hear(connection, channel, &mut sender.contact, at).await?;

    let keys = runtime.opt_out_keys(&sender.consenting(arrival))?;
    let is_out = connection.opt_outs(&keys).await?.contains(&OptOut::All);
    let mut change = channel.change_of_mind(arrival).filter(|_| is_from_person);
    // A needless START goes to the agent. It is noted too, since it may have overtaken a STOP.
    let is_needless = change.take_if(|change| !change.is_out && !is_out).is_some();
    if is_needless {
        connection.set_opt_out(&keys, OptOut::All, false, at).await?;
    }
    let original = arrival.original.as_ref().filter(|_| !codes.may_be_in_original());
    let message = store_files(connection, &locked.thread.id, text, arrival, original).await?;
    let mut origin = Origin {
        provider_id: provider_id.to_owned(),
        context: context(arrival, referred.as_ref(), has_released),
        reply_context,
        burst: None,
    };
    origin.context.extend(supplement.context);
    let claim = if let Some(change) = change {
        locked.append(NewEvent::message(&message)?);
        sender.change_consent(connection, &mut locked, arrival, change).await.map(|()| None)?
    } else if is_needless && sender.is_barred_from_starting(connection, arrival).await? {
        locked.append(NewEvent::message(&message)?);
        sender.explain_start(connection, &mut locked, arrival).await.map(|()| None)?
    } else if let Some(why) = sender.why_unanswered(connection, &locked, arrival, is_out).await? {
        let input = TurnInput::from_channel(message, origin, None);
        sender.set_aside(connection, &mut locked, arrival, (why, &input)).await.map(|()| None)?
    } else {
        let (mut answers, now) = (None, connection.now());
        let may_answer = !arrival.is_unreadable && !codes.were_typed();
        for words in [text].into_iter().chain(arrival.gist.as_deref()).filter(|_| may_answer) {
            if answers.is_none() {
                answers =
                    take_answer(connection, &locked, words, question_id, Some(at.after(CLOCK_SLACK))).await?;
            }
        }
        let (burst, is_short) = (
            channel.settings.burst_time.filter(|_| answers.is_none()),
            text.chars().count() <= LONGEST_IN_BURST,
        );
        origin.burst = burst.map(|wait| (now.0, if is_short { now.after(wait).0 } else { now.0 }));
        runtime.disclose(connection, &mut locked, origin.reply_context.as_ref()).await?;
        let input = TurnInput::from_channel(message, origin, answers);
        enqueue(connection, runtime, &mut locked, &new_id("turn"), &input, node).await?
    };
    connection.save_contact(&sender.contact).await?;
    connection.save_thread(locked).await.map(|()| claim)
}

impl LockedSender<'_> {
    /// An answer goes to its question's thread, if that is one of the sender's.
    async fn lock_thread(
        &mut self,
        connection: &mut Connection,
        question_id: Option<&str>,
    ) -> Result<LockedThread> {
        if let Some(id) = question_id
            && let Some(question) = connection.question(id).await?
            && let Some(thread) = connection.thread(&question.thread_id).await?
            && thread.contact_id.as_ref() == Some(&self.contact.id)
        {
            self.contact.thread_id = Some(thread.id);
        }
        current_thread(connection, self.runtime, self.channel, &mut self.contact).await
    }

    fn writer<'a>(&'a self, arrival: &'a Arrival) -> Writer<'a> {
        let threading = arrival.threading.as_ref();
        Writer {
            address: threading.map(|threading| threading.sender.as_str()).or(self.contact.address.as_deref()),
            may_redeem: self.runtime.is_proven(&self.contact) && arrival.set_aside.is_none(),
            may_quote: threading
                .is_some_and(|threading| !threading.tokens.is_empty() || !threading.cited.is_empty()),
        }
    }

    /// A verified sender speaks for their address, even in a thread that began unverified.
    fn consenting(&self, arrival: &Arrival) -> Contact {
        let verified = arrival.threading.as_ref().filter(|threading| threading.is_verified);
        let address = verified.map(|threading| &threading.sender).or(self.contact.address.as_ref());
        Contact { address: address.cloned(), ..self.contact.clone() }
    }

    async fn change_consent(
        &self,
        connection: &mut Connection,
        locked: &mut LockedThread,
        arrival: &Arrival,
        change: ChangeOfMind,
    ) -> Result<()> {
        let (Self { runtime, channel, at, .. }, contact) = (self, &self.consenting(arrival));
        let (choice, name) = ((OptOut::All, change.is_out), self.name(arrival)?);
        let is_news = runtime.set_consent(connection, (contact, locked), choice, *at, &name).await?;
        if !is_news || change.is_confirmed_by_provider {
            return Ok(());
        }
        if arrival.threading.is_some() {
            // Each forged STOP is a new user's first, so confirming them all would let anybody flood an address.
            if self.is_flooding(connection, arrival).await? {
                return Ok(());
            }
            if change.is_out && contact.address.is_none() {
                let notice = "The sender is not verified, so their opt-out holds only for this thread.";
                locked.append(NewEvent::notice(Severity::Warning, notice)?);
            }
        }
        let phrase = match change.is_out {
            true if arrival.threading.is_some() => &runtime.phrases.opted_out_by_mail,
            true => &runtime.phrases.opted_out,
            false => &runtime.phrases.opted_in,
        };
        let mut confirmation = Outgoing::new(&channel.with_start_word(phrase));
        confirmation.terms.confirms_opt_out = change.is_out;
        confirmation.terms.reply_context =
            arrival.threading.as_ref().map(|threading| threading.reply_context.clone());
        connection.say(locked, &confirmation).await
    }
}

/// Gives the message that names them.
async fn store_files(
    connection: &mut Connection,
    thread_id: &str,
    text: &str,
    arrival: &Arrival,
    original: Option<&File>,
) -> Result<MessageData> {
    let mut message = MessageData::new(Role::User, text);
    for attached in &arrival.files {
        match attached {
            Attached::Here(file) => {
                message.files.extend(connection.insert_files(thread_id, std::slice::from_ref(file)).await?)
            }
            Attached::Remote { name, media_type, source } => {
                let file = FileData::new(name, media_type);
                connection.insert_unfetched_file(thread_id, &file, source).await?;
                message.files.push(file);
            }
        }
    }
    message.original = connection
        .insert_files(thread_id, original.map_or(&[], std::slice::from_ref))
        .await?
        .pop()
        .map(|file| file.id);
    Ok(message)
}

fn excerpt(text: &str) -> String {
    text.chars().take(LONGEST_EXCERPT).collect()
}

fn context(arrival: &Arrival, referred: Option<&MessageData>, has_released: bool) -> Vec<String> {
    let release = has_released.then(|| {
        "Your latest messages were held, and reach the user only now. Do not repeat them.".to_owned()
    });
    // What such a message quotes is the template that announced them. A mail cites the last one as a matter of course.
    let is_telling = arrival.threading.is_none() && (referred.is_some() || !has_released);
    let reference = arrival.refers_to.as_ref().filter(|_| is_telling).map(|_| {
        let verb = if arrival.is_edit { "replaces" } else { "answers" };
        match referred.filter(|message| !message.is_notification) {
            Some(MessageData { role, content, .. }) => {
                let whose = if *role == Role::User { "their own" } else { "your" };
                format!("This message {verb} {whose} earlier one: {}", json!(excerpt(content)))
            }
            None => format!("This message {verb} an earlier one, whose text is not known."),
        }
    });
    release.into_iter().chain(reference).chain(arrival.context.iter().cloned()).collect()
}
