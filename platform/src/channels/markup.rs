//! From Markdown to what a phone shows.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::marked::{Marked, Span};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Markup {
    WhatsApp,
    Plain,
}

/// Lists and quotes that are nested deeper are not indented further, or the text could grow with its square.
const DEEPEST_INDENT: usize = 6;
/// How far back the start of an address is looked for, for the same reason.
const LONGEST_ADDRESS: usize = 500;

impl Markup {
    pub(super) fn render(self, markdown: &str) -> String {
        self.mark(markdown).text
    }

    /// Keeps line breaks and the numbers of lists as they were written, since not all text is meant as Markdown.
    pub(super) fn mark(self, markdown: &str) -> Marked {
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
        let mut page = Page {
            markup: self,
            text: String::new(),
            gap: 0,
            indents: Vec::new(),
            marks: Vec::new(),
            spans: Vec::new(),
            links: Vec::new(),
            is_after_bullet: false,
        };
        let mut read = 0;
        for (event, span) in Parser::new_ext(markdown, options).into_offset_iter() {
            let source = &markdown[span.clone()];
            let (from, to) = match &event {
                Event::Start(tag) => (span.start, span.start + opening(tag, source).len()),
                Event::End(TagEnd::Link | TagEnd::Image) => (read, span.end),
                Event::End(_) => (span.end, span.end),
                _ => (span.start, span.end),
            };
            page.keep(markdown.get(read..from).unwrap_or_default(), event == Event::End(TagEnd::TableRow));
            page.take(event, source);
            read = read.max(to);
        }
        page.keep(&markdown[read..], false);
        Marked::trimmed(if page.text.trim().is_empty() { markdown } else { &page.text }, page.spans)
    }
}

/// The words at the start of an element that come with its tag: an item's number, or a fence's first line.
fn opening<'a>(tag: &Tag<'_>, source: &'a str) -> &'a str {
    let rest = match tag {
        Tag::Item => source.trim_start().trim_start_matches(|first: char| first.is_ascii_digit()),
        Tag::CodeBlock(CodeBlockKind::Fenced(_)) => source.trim_start_matches(|first| first != '\n'),
        _ => source,
    };
    &source[..source.len() - rest.len()]
}

struct Page {
    markup: Markup,
    text: String,
    /// How many line breaks are owed before the next text.
    gap: usize,
    indents: Vec<&'static str>,
    /// The marks that are open. One that was open already is empty. One that formats has its place in `spans`.
    marks: Vec<(&'static str, Option<usize>)>,
    spans: Vec<Span>,
    /// Each open link's address and title, and where its label starts.
    links: Vec<(String, String, usize)>,
    is_after_bullet: bool,
}

impl Page {
    /// Writes what the parser passed over: `[Note]: hello`, which defines a link, or a row's surplus cells.
    fn keep(&mut self, skipped: &str, is_in_row: bool) {
        let is_mark = |character: char| character.is_ascii_punctuation() || character.is_whitespace();
        let lines: Vec<_> =
            skipped.lines().filter(|line| !line.chars().all(is_mark)).map(str::trim).collect();
        match lines.as_slice() {
            [] => {}
            [cells] if is_in_row => self.write(&format!(" | {}", cells.trim_matches(['|', ' ']))),
            _ => {
                self.gap(2);
                self.write(&lines.join("\n"));
                self.gap(2);
            }
        }
    }

    fn is_in_address(&self) -> bool {
        let is_of_address = |byte: &&u8| byte.is_ascii_graphic() && **byte != b')';
        let bytes = self.text.as_bytes();
        let length = bytes.iter().rev().take(LONGEST_ADDRESS).take_while(is_of_address).count();
        self.gap == 0 && self.text[bytes.len() - length..].contains("://")
    }

    fn take(&mut self, event: Event<'_>, source: &str) {
        match event {
            Event::Start(tag) => self.start(tag, source),
            Event::End(tag) => self.end(tag),
            Event::Code(code) => {
                self.open("`");
                self.write(&code);
                self.close();
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.write(&text),
            Event::SoftBreak | Event::HardBreak => self.gap(1),
            Event::Rule => self.gap(2),
            _ => self.write(source),
        }
    }

    fn start(&mut self, tag: Tag<'_>, source: &str) {
        match tag {
            Tag::Strong | Tag::Emphasis | Tag::Strikethrough if self.is_in_address() => {
                let marks: &[_] = if tag == Tag::Emphasis { &["*", "_"] } else { &["**", "__", "~~", "~"] };
                let mark = marks.iter().copied().find(|mark| source.starts_with(mark)).unwrap_or_default();
                self.write(mark);
                self.marks.push((mark, None));
            }
            Tag::Strong | Tag::Heading { .. } | Tag::TableHead => self.open("*"),
            Tag::Emphasis
                if source.starts_with('*') && self.text.ends_with(char::is_alphanumeric) && self.gap == 0 =>
            {
                // As in 2*3*4. WhatsApp has no emphasis within a word.
                self.write("*");
                self.marks.push(("*", None));
            }
            Tag::Emphasis => self.open("_"),
            Tag::Strikethrough => self.open("~"),
            Tag::CodeBlock(_) => {
                self.open("```");
                let first_line = opening(&tag, source).trim_start().trim_start_matches(['`', '~']).trim();
                let is_language = first_line.starts_with(|first: char| first.is_ascii_lowercase())
                    && first_line
                        .bytes()
                        .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'+' | b'#' | b'-'));
                if !is_language && !first_line.is_empty() {
                    self.write(first_line);
                    self.gap(1);
                }
            }
            Tag::BlockQuote(_) => {
                self.write("> ");
                self.indents.push("> ");
                self.is_after_bullet = true;
            }
            Tag::List(_) => self.gap(1),
            Tag::Item => {
                let marker = source
                    .split_whitespace()
                    .next()
                    .filter(|marker| marker.starts_with(|first: char| first.is_ascii_digit()));
                self.write(&format!("{} ", marker.unwrap_or("-")));
                self.indents.push("  ");
                self.is_after_bullet = true;
            }
            Tag::TableCell if self.gap == 0 && !self.is_after_bullet => self.write(" | "),
            Tag::Link { dest_url, title, .. } | Tag::Image { dest_url, title, .. } => {
                self.write("");
                self.links.push((dest_url.into_string(), title.into_string(), self.text.len()));
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough => self.close(),
            TagEnd::Heading(_) | TagEnd::CodeBlock => {
                self.close();
                self.gap(2);
            }
            TagEnd::TableHead => {
                self.close();
                self.gap(1);
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.indents.pop();
                self.is_after_bullet = false;
                self.gap(if tag == TagEnd::Item { 1 } else { 2 });
            }
            TagEnd::List(_) => self.gap(if self.indents.is_empty() { 2 } else { 1 }),
            TagEnd::TableRow => self.gap(1),
            TagEnd::TableCell => self.is_after_bullet = false,
            TagEnd::Paragraph | TagEnd::Table | TagEnd::HtmlBlock => self.gap(2),
            TagEnd::Link | TagEnd::Image => {
                let Some((url, title, start)) = self.links.pop() else { return };
                let label = &self.text[start..];
                if label.is_empty() {
                    self.write(&url);
                } else if !url.is_empty()
                    && ![url.as_str(), url.trim_start_matches("mailto:"), url.trim_start_matches("tel:")]
                        .contains(&label)
                {
                    self.write(&format!(" ({url})"));
                }
                if !title.is_empty() {
                    self.write(&format!(" {title}"));
                }
            }
            _ => {}
        }
    }

    fn open(&mut self, mark: &'static str) {
        let is_shown = self.markup == Markup::WhatsApp && self.marks.iter().all(|(open, _)| *open != mark);
        let mark = if is_shown { mark } else { "" };
        self.write(mark);
        self.marks.push((mark, is_shown.then_some(self.spans.len())));
        let start = self.text.len() - mark.len();
        self.spans.extend(is_shown.then_some(Span { mark, start, end: start }));
        self.is_after_bullet = true;
    }

    /// Before any line break that is owed.
    fn close(&mut self) {
        let (mark, span) = self.marks.pop().unwrap_or_default();
        self.text.push_str(mark);
        if let Some(index) = span {
            self.spans[index].end = self.text.len();
        }
        self.is_after_bullet = false;
    }

    fn gap(&mut self, lines: usize) {
        if !self.is_after_bullet {
            self.gap = self.gap.max(lines);
        }
    }

    fn write(&mut self, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            self.gap += usize::from(index > 0);
            if line.is_empty() && index > 0 {
                continue;
            }
            if self.gap > 0 {
                self.text.extend(std::iter::repeat_n('\n', std::mem::take(&mut self.gap)));
                self.text.extend(self.indents.iter().take(DEEPEST_INDENT).copied());
            }
            self.text.push_str(line);
            self.is_after_bullet &= line.is_empty();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Markup;

    #[test]
    fn markdown_becomes_whatsapp_or_plain_text() {
        for (markdown, whatsapp, plain) in [
            (
                "**Bold**, *slanted*, ~~gone~~, `code`",
                "*Bold*, _slanted_, ~gone~, `code`",
                "Bold, slanted, gone, code",
            ),
            ("# The **plan**\nGo.", "*The plan*\n\nGo.", "The plan\n\nGo."),
            (
                "[Map](https://a.example/x_y) <https://b.example>",
                "Map (https://a.example/x_y) https://b.example",
                "",
            ),
            ("Pick:\n* one\n  * deep\n* two\n\nDone", "Pick:\n\n- one\n  - deep\n- two\n\nDone", ""),
            ("3) three\n7) seven", "3) three\n7) seven", ""),
            ("> said\n> twice\n\nYes", "> said\n> twice\n\nYes", ""),
            ("```sh\nls **\n\n  pwd\n```\nOk", "```ls **\n\n  pwd```\n\nOk", "ls **\n\n  pwd\n\nOk"),
            (
                "|Day|Time|\n|-|-|\n|Mon|9|\n|Tue|10|",
                "*Day | Time*\nMon | 9\nTue | 10",
                "Day | Time\nMon | 9\nTue | 10",
            ),
            ("one\ntwo_by_two, 2*3*4 <b> a < b", "one\ntwo_by_two, 2*3*4 <b> a < b", ""),
            ("Hi\n\n[Note]: hello", "Hi\n\n[Note]: hello", ""),
            ("---", "---", ""),
        ] {
            assert_eq!(Markup::WhatsApp.render(markdown), whatsapp);
            assert_eq!(Markup::Plain.render(markdown), if plain.is_empty() { whatsapp } else { plain });
        }
    }

    #[test]
    fn no_mix_of_marks_loses_a_word() {
        let marks = [
            " ", "\n", "\n", "\n\n", "\r", "\t", "    ", "*", "**", "_", "~~", "`", "```", "~~~", "# ", "> ",
            "- ", "1. ", "|", "\n|-|\n", "[", "]", "](", ")", "]: ", "[é]: ", "![", " \"", "<", ">", "\\",
            "&", "a://", "é",
        ];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..10_000 {
            let pieces: Vec<_> = (0..random.usize(1..24))
                .map(|index| {
                    marks
                        .get(random.usize(..marks.len() + 12))
                        .map_or(format!("W{index}X"), ToString::to_string)
                })
                .collect();
            let markdown = pieces.concat();
            for text in [Markup::WhatsApp, Markup::Plain].map(|markup| markup.render(&markdown)) {
                let is_lost = |piece: &String| piece.starts_with('W') && !text.contains(piece);
                assert!(!pieces.iter().any(is_lost), "{markdown:?} became {text:?}");
            }
        }
    }
}
