//! The channels' adapters. Each speaks one provider's protocol.

pub(crate) mod email;
mod marked;
mod markup;
mod phone;
mod request;
mod split;
mod twilio;
mod whatsapp;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::config::{Config, Phrases};
use crate::outbound::HttpClients;
use crate::runtime::channel::{Adapter, Channel, Finding, Letter, webhook_path};
use crate::runtime::choice_numbers;

const LONGEST_ID: usize = 256;

/// What an adapter is given besides its own table.
#[derive(Clone)]
struct Surroundings {
    channel_id: String,
    /// Where the provider reaches this channel.
    webhook_url: String,
    phrases: Phrases,
    http: Arc<HttpClients>,
}

/// An error names the table, and says how to mend it.
pub(crate) fn configured(config: &Config, base_url: &str) -> Result<Vec<Channel>, String> {
    let (http, mut channels) = (Arc::<HttpClients>::default(), Vec::new());
    let mut add = |id: String, settings, make: &dyn Fn(Surroundings) -> Result<Box<dyn Adapter>, String>| {
        let webhook_url = format!("{base_url}{}", webhook_path(&id));
        let surroundings = Surroundings {
            channel_id: id.clone(),
            webhook_url,
            phrases: config.phrases.clone(),
            http: http.clone(),
        };
        let adapter = make(surroundings).map_err(|cause| format!("[{id}]: {cause}"))?;
        channels.push(Channel { id, settings, adapter });
        Ok::<_, String>(())
    };
    for (name, table) in &config.whatsapp {
        add(format!("whatsapp.{name}"), table.settings(), &|around| {
            Ok(Box::new(whatsapp::WhatsApp::new(table, &config.whatsapp, around)?))
        })?;
    }
    for (name, table) in &config.twilio {
        add(format!("twilio.{name}"), table.settings(), &|around| {
            Ok(Box::new(twilio::Twilio::new(table, around)?))
        })?;
    }
    for (name, table) in &config.email {
        add(format!("email.{name}"), table.settings(), &|around| {
            Ok(Box::new(email::Email::new(table, config, around)?))
        })?;
    }
    Ok(channels)
}

/// A provider's id, if it can be stored and compared as it is.
fn plain_id(id: &str) -> Option<String> {
    ((1..=LONGEST_ID).contains(&id.len()) && !id.contains(char::is_control)).then(|| id.to_owned())
}

/// For a channel, or choices, that cannot have buttons. It asks for the number, since a choice's own word may be one
/// that the provider takes as an opt-out.
fn with_numbered_choices(text: String, letter: &Letter<'_>, phrases: &Phrases) -> String {
    let Some(question) = letter.question else { return text };
    let line = |(number, choice): (usize, &String)| match choice.trim().parse() == Ok(number) {
        true => format!("- {choice}"),
        false => format!("{number}. {choice}"),
    };
    let lines: Vec<_> =
        choice_numbers(&question.choices).into_iter().zip(&question.choices).map(line).collect();
    format!("{text}\n\n{}\n\n{}", lines.join("\n"), phrases.reply_with_number)
}

/// What a model reads in place of a file.
fn file_label(kind: &str, name: Option<&str>, caption: Option<&str>) -> String {
    let name = name.map(|name| format!(": {name}")).unwrap_or_default();
    format!("[{kind}{name}] {}", caption.unwrap_or_default()).trim_end().to_owned()
}

/// Judges a template by what its provider says of it.
fn judge_template(
    name: &str,
    (status, category): (&str, &str),
    variables: &BTreeSet<String>,
    expected: &[String],
) -> Finding {
    let list = |names: &mut dyn Iterator<Item = &String>| {
        format!("[{}]", names.cloned().collect::<Vec<_>>().join(", "))
    };
    if !status.eq_ignore_ascii_case("approved") {
        Finding::Bad(format!("the template `{name}` is not approved: it is {}", status.to_lowercase()))
    } else if *variables != expected.iter().cloned().collect() {
        let (has, given) = (list(&mut variables.iter()), list(&mut expected.iter()));
        Finding::Bad(format!("the template `{name}` has the variables {has}, and would be given {given}"))
    } else if category.eq_ignore_ascii_case("marketing") {
        Finding::Doubtful(format!(
            "the template `{name}` is in the category MARKETING, so it does not reach those who have opted out of marketing; announce other messages with a UTILITY one"
        ))
    } else {
        Finding::Good(format!("the template `{name}` is approved, and its variables fit"))
    }
}

/// WhatsApp refuses a parameter with a line break, a tab or a run of spaces.
fn template_value(value: &str) -> String {
    value.split_whitespace().collect::<Vec<_>>().join(" ")
}
