use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// The `[phrases]` table: all that the platform itself ever says to a user.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct Phrases {
    #[serde(deserialize_with = "words")]
    pub(crate) turn_failed: String,
    #[serde(deserialize_with = "words")]
    pub(crate) turn_cancelled: String,
    #[serde(deserialize_with = "words")]
    pub(crate) over_budget: String,
    #[serde(deserialize_with = "words")]
    pub(crate) run_failed: String,
    #[serde(deserialize_with = "words")]
    pub(crate) answer_taken: String,
    #[serde(deserialize_with = "words")]
    pub(crate) approval_question: String,
    #[serde(deserialize_with = "words")]
    pub(crate) approval_yes: String,
    #[serde(deserialize_with = "words")]
    pub(crate) approval_no: String,
    #[serde(deserialize_with = "words")]
    pub(crate) choose: String,
    #[serde(deserialize_with = "words")]
    pub(crate) reply_with_number: String,
    #[serde(deserialize_with = "words")]
    pub(crate) opted_out: String,
    #[serde(deserialize_with = "words")]
    pub(crate) opted_out_by_mail: String,
    #[serde(deserialize_with = "words")]
    pub(crate) start_by_reply: String,
    #[serde(deserialize_with = "words")]
    pub(crate) opted_in: String,
    #[serde(deserialize_with = "words")]
    pub(crate) mail_subject: String,
    #[serde(deserialize_with = "words")]
    pub(crate) person_asked: String,
    #[serde(deserialize_with = "words")]
    pub(crate) staff_away: String,
    #[serde(deserialize_with = "words")]
    pub(crate) staff_busy: String,
    #[serde(deserialize_with = "words")]
    pub(crate) staff_signature: String,
    #[serde(deserialize_with = "words_with_code")]
    pub(crate) link_code: String,
}

impl Default for Phrases {
    fn default() -> Self {
        Self {
            turn_failed: "Sorry, something went wrong and I could not answer. Please try again.".into(),
            over_budget:
                "Sorry, I have reached my limit for now and cannot answer. Our staff have been told.".into(),
            turn_cancelled: "Stopped.".into(),
            answer_taken: "Thank you.".into(),
            approval_question: "May I go ahead with this? Please answer Yes or No.\n\n{action}\n{details}"
                .into(),
            approval_yes: "Yes".into(),
            approval_no: "No".into(),
            mail_subject: "A message from {name}".into(),
            link_code: "Your code is {code}. Type it in the chat where you asked for it, within 10 minutes. Never share it: it gives access to your conversations with us.".into(),
            person_asked: "I have asked one of our staff to join.".into(),
            staff_away: "Our staff are away until {opening}. They will answer here then.".into(),
            staff_busy: "Sorry, none of our staff is free just now. They will answer here as soon as they can.".into(),
            staff_signature: "{message}\n\n— {author}".into(),
            choose: "Choose".into(),
            reply_with_number: "Please reply with a number.".into(),
            opted_out: "You will get no more messages from us. Send {start} to get them again.".into(),
            opted_out_by_mail: "You will get no more messages from us. Reply to this mail with {start} to get them again.".into(),
            start_by_reply: "To get our messages again, please reply with {start} to the mail in which we confirmed that they had stopped.".into(),
            opted_in: "You will get our messages again.".into(),
            run_failed: "Sorry, I could not finish what I was doing for you. Our staff have been told."
                .into(),
        }
    }
}

fn words<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let phrase = String::deserialize(deserializer)?;
    if phrase.trim().is_empty() {
        return Err(D::Error::custom("a phrase cannot be empty, or the user would be left in silence"));
    }
    Ok(phrase)
}

fn words_with_code<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Some(String::deserialize(deserializer)?)
        .filter(|phrase| phrase.contains("{code}"))
        .ok_or_else(|| D::Error::custom("this phrase needs {code} in it"))
}
