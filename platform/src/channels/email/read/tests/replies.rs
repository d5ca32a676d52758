//! In the tables a mail starts with `=== name` or `=== name | subject`. What is `⟦so marked⟧` must stay, in its order,
//! and what is `⟪so marked⟫` must go. `␠` is a space that an editor would trim.

use super::text_of;

fn marked(body: &str, open: char, close: char) -> impl Iterator<Item = &str> {
    body.split(open).skip(1).map(move |rest| rest.split_once(close).unwrap().0.trim())
}

fn fault(mail: &str) -> Option<String> {
    let unmarked = mail.replace(['⟦', '⟧', '⟪', '⟫'], "").replace('␠', " ");
    let (title, body) = unmarked.split_once('\n').unwrap();
    let (name, subject) = title.split_once(" | ").unwrap_or((title, "Re: Your visit"));
    assert!(mail.contains('⟦'), "{name} has no new text");
    let text = text_of(subject, body);
    // As the channel does.
    let text = if text.is_empty() { subject.to_owned() } else { text };
    let mut rest = text.as_str();
    for new in marked(mail, '⟦', '⟧') {
        let Some((_, after)) = rest.split_once(new) else {
            return Some(format!("{name}: lost {new:?} from {text:?}"));
        };
        rest = after;
    }
    marked(mail, '⟪', '⟫')
        .find(|old| text.contains(old))
        .map(|old| format!("{name}: kept {old:?} in {text:?}"))
}

fn check(table: &str) {
    let mails: Vec<_> = table.strip_prefix("=== ").unwrap().split("\n=== ").collect();
    let faults: Vec<_> = mails.iter().filter_map(|mail| fault(mail)).collect();
    assert!(faults.is_empty(), "{} of {} are wrong:\n{}", faults.len(), mails.len(), faults.join("\n"));
}

#[test]
fn history_goes_whichever_client_quoted_it() {
    check(include_str!("clients.txt"));
}

#[test]
fn new_text_stays_though_it_looks_like_history_or_a_signature() {
    check(include_str!("traps.txt"));
}
