//! What is new in a mail, of the parts that only its thread can tell from the old: the subject, and unmarked history.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Email;
use super::arrival::Parent;
use crate::channels::markup::Markup;
use crate::runtime::channel::{Supplement, Threading};
use crate::store::MessageData;

/// So many words in a row are ours, wherever they stand. Fewer may be an answer that repeats one of our own.
const TELLING_RUN: usize = 4;

impl Email {
    pub(super) fn find_news(
        &self,
        threading: &Threading,
        cited: Option<&MessageData>,
        last_context: Option<&Value>,
    ) -> Supplement {
        let topic = |context| Parent::deserialize(context).ok().map(|parent| words(&parent.topic));
        let is_news = last_context.and_then(topic) != topic(&threading.reply_context);
        let subject = threading.subject.as_ref().filter(|_| is_news);
        let text = cited.filter(|_| !threading.unmarked_history.is_empty()).and_then(|cited| {
            let mut sent = Markup::Plain.render(&cited.content);
            if let Some(question) = cited.question.as_ref().filter(|question| !question.choices.is_empty()) {
                sent +=
                    &format!("\n{}\n{}", question.choices.join("\n"), self.around.phrases.reply_with_number);
            }
            answers_within(&threading.unmarked_history, &sent)
        });
        Supplement {
            text,
            context: subject.map(|subject| format!("The mail's subject is {}.", json!(subject))),
        }
    }
}

/// Without what clients rewrite: marks, the numbers of lists, and links.
fn words(line: &str) -> Vec<String> {
    let mut pieces = line.split([' ', '\t', '\u{A0}', '<', '(']).filter(|piece| !piece.is_empty()).peekable();
    let first =
        pieces.next_if(|piece| piece.strip_suffix('.').is_some_and(|number| number.parse::<u16>().is_ok()));
    let first = first.filter(|_| pieces.peek().is_none());
    (first.into_iter().chain(pieces))
        .filter(|piece| !["://", "mailto:", "tel:"].iter().any(|scheme| piece.contains(scheme)))
        .flat_map(|piece| piece.split(|character: char| !character.is_alphanumeric()))
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// The lines of `history` that we did not send, each under the line of ours that it follows.
fn answers_within(history: &str, sent: &str) -> Option<String> {
    let opening = sent.lines().map(words).find(|words| !words.is_empty())?;
    let opening = &opening[..opening.len().min(TELLING_RUN)];
    let sent: Vec<_> = sent.lines().flat_map(words).collect();
    let (mut rest, mut question, mut kept) = (&sent[..], None, Vec::new());
    let lines = history.lines().map(|line| (line.trim(), words(line))).filter(|(_, words)| !words.is_empty());
    // Above our first words stand the headers, and perhaps a gateway's warning.
    for (line, words) in lines.skip_while(|(_, words)| !words.starts_with(opening)) {
        let run = words.get(..TELLING_RUN);
        let start = run.and_then(|run| rest.windows(TELLING_RUN).position(|ours| ours == run)).unwrap_or(0);
        let shared = words.iter().zip(&rest[start..]).take_while(|(theirs, ours)| theirs == ours).count();
        rest = &rest[start + shared..];
        if shared == words.len() {
            question = Some(line);
        } else {
            kept.extend(question.take().map(|question| format!("> {question}")));
            kept.push(line.to_owned());
        }
    }
    (!kept.is_empty()).then(|| kept.join("\n"))
}
