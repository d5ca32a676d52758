//! From HTML to text in which quoted history is marked with `>`, as in a plain mail.
//!
//! It reads tokens and builds no tree, so its time grows in step with the size, however deep the nesting.

use html5gum::{DefaultEmitter, Emitter, Error, ForwardingEmitter, StartTag, Token, Tokenizer};

use super::markers::has_date_or_address;

const BLOCKS: &[&str] = &[
    "address",
    "article",
    "blockquote",
    "dd",
    "div",
    "dl",
    "dt",
    "footer",
    "form",
    "header",
    "li",
    "ol",
    "pre",
    "section",
    "table",
    "tr",
    "ul",
];
const PARAGRAPHS: &[&str] = &["p", "h1", "h2", "h3", "h4", "h5", "h6"];
const UNSHOWN: &[&str] = &["script", "style", "title", "xml"];
/// The classes by which clients mark history. Gmail's `div.gmail_quote` also wraps forwards, so only its `blockquote` counts.
const QUOTE_CLASSES: &[&str] = &["yahoo_quoted", "protonmail_quote", "tutanota_quote"];

#[derive(Default)]
struct Text {
    done: String,
    line: String,
    /// The tag that began the outermost quote, and how many of its name are open.
    quote: Option<(String, usize)>,
    unshown: Option<String>,
    is_preformatted: bool,
    /// An open link's address, and whether its label has shown that.
    link: Option<(String, bool)>,
}

/// The tokenizer would queue an error for each control character, at 80 times its size.
struct WithoutErrors(DefaultEmitter);

impl ForwardingEmitter for WithoutErrors {
    type Token = Token;

    fn inner(&mut self) -> &mut impl Emitter<Token = Token> {
        &mut self.0
    }

    fn emit_error(&mut self, _: Error) {}
}

pub(super) fn to_text(html: &str) -> String {
    let (mut emitter, mut text) = (DefaultEmitter::default(), Text::default());
    emitter.naively_switch_states(true);
    for Ok(token) in Tokenizer::new_with_emitter(html, WithoutErrors(emitter)) {
        match token {
            Token::StartTag(tag) => text.start(&tag),
            Token::EndTag(tag) => text.end(&String::from_utf8_lossy(&tag.name)),
            Token::String(words) if text.unshown.is_none() => text.write(&String::from_utf8_lossy(&words)),
            _ => {}
        }
    }
    text.finish_line();
    text.done
}

/// The one that a `meta` tag names.
pub(super) fn charset(html: &[u8]) -> Option<&str> {
    let head = &html[..html.len().min(1024)];
    let start = head.windows(8).position(|name| name.eq_ignore_ascii_case(b"charset="))? + 8;
    let name = head[start..].split(|byte| b"\"' ;/>".contains(byte)).find(|name| !name.is_empty())?;
    std::str::from_utf8(name).ok()
}

fn is_emoji(text: &str) -> bool {
    !text.is_ascii() && !text.contains(char::is_alphabetic)
}

impl Text {
    fn start(&mut self, tag: &StartTag<()>) {
        let name = String::from_utf8_lossy(&tag.name).into_owned();
        let attribute = |name: &str| {
            tag.attributes
                .get(name.as_bytes())
                .map(|value| String::from_utf8_lossy(value))
                .unwrap_or_default()
        };
        if BLOCKS.contains(&&*name) || PARAGRAPHS.contains(&&*name) || name == "hr" {
            self.finish_line();
        }
        let class = attribute("class");
        // A bare blockquote may be only layout.
        let is_cited =
            || attribute("type") == "cite" || class.contains("gmail_quote") || self.ends_with_attribution();
        let is_quote =
            (name == "blockquote" && is_cited()) || QUOTE_CLASSES.iter().any(|known| class.contains(known));
        if is_quote && self.quote.is_none() {
            self.break_line();
        }
        match &mut self.quote {
            Some((quoting, open)) => *open += usize::from(*quoting == name),
            None if is_quote => self.quote = Some((name.clone(), 1)),
            None => {}
        }
        match &*name {
            "br" => self.break_line(),
            "hr" => {
                self.write("________________________________");
                self.finish_line();
            }
            // Clients send emoji as pictures.
            "img" if self.unshown.is_none() && is_emoji(&attribute("alt")) => self.write(&attribute("alt")),
            "li" => self.write("- "),
            "td" | "th" => self.write(" "),
            "pre" => self.is_preformatted = true,
            "a" => {
                self.link =
                    Some((attribute("href").into_owned(), false)).filter(|(url, _)| url.starts_with("http"))
            }
            "body" => self.unshown = None,
            _ if UNSHOWN.contains(&&*name) && !tag.self_closing => drop(self.unshown.get_or_insert(name)),
            _ => {}
        }
    }

    fn end(&mut self, name: &str) {
        self.unshown.take_if(|unshown| unshown == name);
        self.is_preformatted &= name != "pre";
        if let Some((url, false)) = self.link.take_if(|_| name == "a") {
            self.write(&format!(" ({url})"));
        }
        if BLOCKS.contains(&name) || PARAGRAPHS.contains(&name) {
            self.finish_line();
        }
        if PARAGRAPHS.contains(&name) {
            self.break_line();
        }
        if let Some((_, open)) = self.quote.as_mut().filter(|(quoting, _)| quoting == name) {
            *open -= 1;
            self.quote.take_if(|(_, open)| *open == 0);
        }
    }

    fn ends_with_attribution(&self) -> bool {
        let tail = &self.done[self.done.floor_char_boundary(self.done.len().saturating_sub(400))..];
        tail.trim_end()
            .lines()
            .next_back()
            .is_some_and(|line| line.ends_with([':', '：']) && has_date_or_address(line))
    }

    fn write(&mut self, words: &str) {
        if let Some((url, is_shown)) = &mut self.link {
            *is_shown |= words.trim().len() > 8
                && url.get(..url.floor_char_boundary(300)).is_some_and(|url| url.contains(words.trim()));
        }
        for character in words.chars() {
            match character {
                '\n' if self.is_preformatted => self.break_line(),
                '\u{200B}' | '\u{34F}' => {}
                _ if self.is_preformatted || !character.is_whitespace() => self.line.push(character),
                _ if self.line.is_empty() || self.line.ends_with(' ') => {}
                _ => self.line.push(' '),
            }
        }
    }

    fn finish_line(&mut self) {
        if !self.line.is_empty() {
            self.break_line();
        }
    }

    fn break_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.is_empty() || !self.done.ends_with("\n\n") {
            self.done.extend([if self.quote.is_some() && !line.is_empty() { "> " } else { "" }, &line, "\n"]);
        }
    }
}
