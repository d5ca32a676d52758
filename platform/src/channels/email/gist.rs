//! The one line of a mail such as "Hello, / Yes / Thanks, / Ana" that may be a choice or a STOP.
//!
//! A line that might say more, as in "Yes / but not Monday", leaves the whole mail to the agent.

use crate::runtime::channel::Person;

/// How greetings begin, and the words of closings, for lines that end with no comma to mark them.
const GREETINGS: &str = "hi hello hey dear good hallo guten bonjour hola buenos buenas olá bom boa ciao buongiorno hoi hej здравствуйте 你好 您好";
const CLOSINGS: &str = "thanks thank you many very much cheers best kind warm regards wishes sincerely yours danke \
    vielen dank viele liebe grüße gruß mit freundlichen grüßen merci beaucoup cordialement gracias muchas saludos un \
    saludo obrigado obrigada cumprimentos grazie cordiali saluti bedankt groeten tack спасибо 谢谢";
const MOST_WORDS: usize = 5;
const MOST_CLOSING_LINES: usize = 3;

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}

pub(super) fn gist(text: &str, sender: &Person) -> Option<String> {
    let mailbox = sender.address.as_deref().and_then(|address| address.split('@').next());
    let names: Vec<_> = sender.name.as_deref().into_iter().chain(mailbox).flat_map(words).take(20).collect();
    let is_brief = |line: &str| words(line).nth(MOST_WORDS).is_none() && !line.contains(['?', '？']);
    let is_closing = |word: String| CLOSINGS.split(' ').any(|known| known == word);
    let is_plain = |line: &str| !line.starts_with(char::is_lowercase) && !line.contains(char::is_numeric);
    let is_formula = |line: &str| line.ends_with([',', '，']) && is_plain(line);

    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next()?;
    let greets = words(first).next().is_some_and(|word| GREETINGS.split(' ').any(|known| known == word));
    let is_greeting = is_brief(first) && (is_formula(first) || greets);
    let gist = if is_greeting { lines.next()? } else { first };
    let mut is_name_due = false;
    for (index, line) in lines.enumerate() {
        let is_known = || words(line).all(|word| names.contains(&word) || is_closing(word));
        let is_name = is_name_due
            && is_plain(line)
            && !line.split(' ').any(|word| word.starts_with(char::is_lowercase));
        if index == MOST_CLOSING_LINES || !is_brief(line) || !(is_formula(line) || is_name || is_known()) {
            return None;
        }
        is_name_due = is_formula(line) || words(line).all(is_closing);
    }
    Some(gist.to_owned())
}
