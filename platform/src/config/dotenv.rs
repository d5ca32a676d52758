//! Environment variables, and `.env` files.
//!
//! The usual crates expand `$` inside values, which mangles passwords, and quote a bad line in their
//! errors, which prints its secret.

use std::collections::BTreeMap;
use std::path::Path;

use super::{ConfigError, text_file};

/// The variables that the program was given.
#[derive(Clone, Default)]
pub(crate) struct Environment(BTreeMap<String, String>);

impl Environment {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// As `get`, but a blank value counts as none, since templates leave keys blank.
    pub(crate) fn filled(&self, name: &str) -> Option<&str> {
        self.get(name).map(str::trim).filter(|value| !value.is_empty())
    }

    /// Adds those variables of a `.env` file that are not set yet. A missing file adds none.
    pub(crate) fn add_file(&mut self, path: &Path) -> Result<(), ConfigError> {
        // Python's tools often make a folder of this name.
        if !path.is_file() {
            return Ok(());
        }
        let mut in_file = BTreeMap::new();
        let text = text_file::read(path)?;
        let mut lines = text.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let line = line.trim_start();
            if !line.is_empty() && !line.starts_with('#') {
                let at_line = |cause| ConfigError(format!("{}, line {number}: {cause}", path.display()));
                let (name, value) =
                    parse_line(line, lines.by_ref().map(|(line, _)| line)).map_err(at_line)?;
                in_file.insert(name.to_owned(), value);
            }
        }
        in_file.append(&mut self.0);
        self.0 = in_file;
        Ok(())
    }
}

impl FromIterator<(String, String)> for Environment {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(variables: I) -> Self {
        Self(variables.into_iter().collect())
    }
}

/// A quoted value, such as a private key, may go on into `later_lines`.
fn parse_line<'a>(
    line: &'a str,
    mut later_lines: impl Iterator<Item = &'a str>,
) -> Result<(&'a str, String), &'static str> {
    let line = line.strip_prefix("export ").unwrap_or(line);
    let (name, raw) = line.split_once('=').ok_or("expected NAME=value")?;
    let name = name.trim();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c)) {
        return Err("expected NAME=value, with a name of letters, digits and _");
    }
    let mut characters = raw.trim_start().chars();
    let quote = match characters.next() {
        Some(quote @ ('"' | '\'')) => quote,
        Some('“' | '”' | '‘' | '’' | '„') => {
            return Err("the value has curly quotes: use straight ones");
        }
        _ => {
            let comment = [" #", "\t#"].iter().filter_map(|start| raw.find(start)).min();
            return Ok((name, raw[..comment.unwrap_or(raw.len())].trim().to_owned()));
        }
    };
    let mut value = String::new();
    loop {
        let Some(character) = characters.next() else {
            characters = later_lines.next().ok_or("the value's quote is never closed")?.chars();
            value.push('\n');
            continue;
        };
        match character {
            character if character == quote => break,
            '\\' if quote == '"' => match characters.next() {
                Some('n') => value.push('\n'),
                Some(escaped @ ('"' | '\\')) => value.push(escaped),
                other => value.extend(std::iter::once('\\').chain(other)),
            },
            character => value.push(character),
        }
    }
    match characters.as_str().trim_start().chars().next() {
        None | Some('#') => Ok((name, value)),
        Some(_) if value.contains('\n') => Err("the value's quote is not closed, or there is text after it"),
        Some(_) => Err("there is text after the value's closing quote"),
    }
}

#[cfg(test)]
mod tests {
    fn parse(text: &str) -> Result<(&str, String), &'static str> {
        let mut lines = text.lines();
        super::parse_line(lines.next().unwrap(), lines)
    }

    #[test]
    fn values_are_taken_as_written() {
        for (line, value) in [
            ("KEY=plain", "plain"),
            ("export KEY = spaced out  # a comment", "spaced out"),
            ("KEY=pa$$word#1=", "pa$$word#1="),
            (r"KEY=C:\desk\new", r"C:\desk\new"),
            (r#"KEY="a \"b\" # c\n" # a comment"#, "a \"b\" # c\n"),
            (r"KEY='a\n$b'", r"a\n$b"),
            ("KEY='one \n\n# two' # a comment\nNEXT=1", "one \n\n# two"),
            ("KEY= # only a comment", ""),
        ] {
            assert_eq!(parse(line), Ok(("KEY", value.to_owned())), "{line}");
        }
    }

    #[test]
    fn doubtful_lines_are_refused() {
        for line in
            ["just words", "=value", "A B=c", "KEY=\"open", "KEY='open\nNEXT='b'", "KEY='a' b", "KEY=“curly”"]
        {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
