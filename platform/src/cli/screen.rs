//! What `deskbell chat` prints: the conversation on standard output, and notes about it on standard error.

use std::io::{IsTerminal, Write};

use deskbell_sdk::Role;

const PROMPT: &str = "you> ";

enum Line {
    Empty,
    Prompt,
    /// An answer is streaming, and this is its text so far.
    Answer(String),
}

pub(super) struct Screen {
    agent: String,
    /// Whether a person is typing, as opposed to a script.
    pub(super) is_interactive: bool,
    line: Line,
}

impl Screen {
    pub(super) fn new(agent: &str) -> Self {
        Self { agent: agent.to_owned(), is_interactive: std::io::stdin().is_terminal(), line: Line::Empty }
    }

    pub(super) fn note(text: &str) {
        let _ = writeln!(std::io::stderr(), "{}", printable(text));
    }

    pub(super) fn prompt(&mut self) {
        if self.is_interactive && matches!(self.line, Line::Empty) {
            print(PROMPT);
            self.line = Line::Prompt;
        }
    }

    /// A terminal has already shown the line.
    pub(super) fn typed(&mut self, line: &str) {
        self.line = Line::Empty;
        if !self.is_interactive && !line.trim().is_empty() {
            self.message(Role::User, line);
        }
    }

    pub(super) fn message(&mut self, role: Role, content: &str) {
        self.end_line();
        match role {
            Role::User => print(&format!("{PROMPT}{content}\n")),
            _ => print(&format!("{}> {content}\n", self.agent)),
        }
    }

    /// Those of a message's question, if it has one.
    pub(super) fn choices(&self, question: Option<&serde_json::Value>) {
        let choices = question.and_then(|question| question["choices"].as_array()).into_iter().flatten();
        for choice in choices.filter_map(|choice| choice.as_str()) {
            print(&format!("  [{choice}]\n"));
        }
    }

    pub(super) fn stream(&mut self, text: &str) {
        if let Line::Answer(so_far) = &mut self.line {
            so_far.push_str(text);
            return print(text);
        }
        print(&format!("{}> {text}", self.agent));
        self.line = Line::Answer(text.to_owned());
    }

    /// Shows the stored reply, unless it is just what was streamed.
    pub(super) fn finish_stream(&mut self, content: &str) {
        match &self.line {
            Line::Answer(streamed) if streamed == content => self.end_line(),
            _ => self.message(Role::Assistant, content),
        }
    }

    pub(super) fn end_line(&mut self) {
        if !matches!(std::mem::replace(&mut self.line, Line::Empty), Line::Empty) {
            print("\n");
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.end_line();
    }
}

pub(super) fn print(text: &str) {
    let mut output = std::io::stdout().lock();
    // A reader that has gone, such as `head`, is no reason to fail.
    let _ = output.write_all(printable(text).as_bytes()).and_then(|()| output.flush());
}

/// Without the control characters by which text could take over a terminal.
pub(super) fn printable(text: &str) -> String {
    text.chars().filter(|character| !character.is_control() || matches!(character, '\n' | '\t')).collect()
}
