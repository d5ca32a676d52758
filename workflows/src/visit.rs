//! A request for a visit, and how each of its fields is read.

use jiff::civil::{Date, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::phone::is_same_number;
use crate::{Refusal, parse_phone};

pub(crate) const MAX_NAME_CHARS: usize = 100;

/// A visit to the clinic.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Visit {
    /// The patient's name.
    pub name: String,
    /// The date, as YYYY-MM-DD.
    pub date: String,
    /// The start time, as HH:MM on the 24-hour clock.
    pub time: String,
    /// A mobile number to text the confirmation and the reminder to, with + and the country's code. Only if the patient gave one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phone: Option<String>,
}

impl Visit {
    /// A visit with its date as YYYY-MM-DD and its time as HH:MM.
    pub fn new(name: impl Into<String>, date: Date, time: Time) -> Self {
        let time = time.strftime("%H:%M").to_string();
        Self { name: name.into(), date: date.to_string(), time, phone: None }
    }

    /// The same visit in its standard spelling, or what is wrong with its first malformed field.
    pub fn normalized(&self) -> Result<Self, Refusal> {
        let visit = Self::new(parse_name(&self.name)?, parse_date(&self.date)?, parse_time(&self.time)?);
        // Models often fill an optional field with an empty string.
        let phone = self.phone.as_deref().map(str::trim).filter(|phone| !phone.is_empty());
        Ok(Self { phone: phone.map(parse_phone).transpose()?, ..visit })
    }

    /// Drops a phone that is the `address` of the thread which books, where everything is said anyway.
    #[must_use]
    pub fn booked_from(mut self, address: Option<&str>) -> Self {
        self.phone.take_if(|phone| address.is_some_and(|address| is_same_number(phone, address)));
        self
    }
}

/// Reads a name: trimmed, 1 to 100 characters, none of them a control character.
pub fn parse_name(text: &str) -> Result<&str, Refusal> {
    match text.trim() {
        "" => Err(Refusal::NameMissing),
        name if name.chars().count() > MAX_NAME_CHARS => Err(Refusal::NameTooLong),
        name if name.contains(is_control) => Err(Refusal::NameUnprintable),
        name => Ok(name),
    }
}

/// Reads YYYY-MM-DD. No other form is taken, since 01/02 is a different day in different countries.
pub fn parse_date(text: &str) -> Result<Date, Refusal> {
    let text = text.trim();
    text.parse().ok().filter(|_| has_shape(text, "####-##-##")).ok_or(Refusal::MalformedDate)
}

/// Reads HH:MM, also when it is written as `9:00` or `09:00:00`.
pub fn parse_time(text: &str) -> Result<Time, Refusal> {
    let text = text.trim();
    let well_formed = ["#:##", "##:##", "#:##:00", "##:##:00"].iter().any(|shape| has_shape(text, shape));
    let mut numbers = text.split(':').map(str::parse);
    match (numbers.next(), numbers.next()) {
        (Some(Ok(hour)), Some(Ok(minute))) if well_formed => {
            Time::new(hour, minute, 0, 0).map_err(|_| Refusal::MalformedTime)
        }
        _ => Err(Refusal::MalformedTime),
    }
}

/// Counts Unicode's line breaks and direction overrides too: they would garble the message around a name.
fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// In `shape`, a `#` stands for any digit.
fn has_shape(text: &str, shape: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| if wanted == b'#' { byte.is_ascii_digit() } else { byte == wanted };
    text.len() == shape.len() && text.bytes().zip(shape.bytes()).all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_visit_is_normalized() {
        for time in ["9:00", "09:00", "09:00:00", " 9:00:00 "] {
            let visit = Visit {
                name: " Ana Silva\n".into(),
                date: " 2027-01-04".into(),
                time: time.into(),
                phone: None,
            };
            let Visit { name, date, time, .. } = visit.normalized().unwrap();
            assert_eq!([name, date, time], ["Ana Silva", "2027-01-04", "09:00"]);
        }
    }

    #[test]
    fn a_name_is_measured_in_characters() {
        assert!(parse_name(&"é".repeat(100)).is_ok());
        assert_eq!(parse_name(&"é".repeat(101)), Err(Refusal::NameTooLong));
        assert_eq!(parse_name(" \t"), Err(Refusal::NameMissing));
    }

    #[test]
    fn control_characters_in_a_name_are_refused() {
        for name in ["Ana\nSilva", "Ana\0", "\u{1b}[31mAna", "Ana\u{202e}Silva"] {
            assert_eq!(parse_name(name), Err(Refusal::NameUnprintable), "{name:?}");
        }
    }

    #[test]
    fn only_a_real_date_in_the_one_form_is_read() {
        for date in ["", "01/02/2027", "2027-02-29", "2027-13-01", "20270104", "2027-1-4", "2027-01-04T10:00"]
        {
            assert_eq!(parse_date(date), Err(Refusal::MalformedDate), "{date:?}");
        }
        assert!(parse_date("2028-02-29").is_ok());
    }

    #[test]
    fn only_a_real_time_is_read() {
        for time in ["", "9", "9:0", "+9:00", "24:00", "09:60", "09:00:30", "09:00Z", "2:30 pm", "９:00"] {
            assert_eq!(parse_time(time), Err(Refusal::MalformedTime), "{time:?}");
        }
    }
}
