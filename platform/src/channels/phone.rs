//! Phone numbers.

use crate::runtime::channel::Person;

/// From an international number as people write it: with `+` or `00`, and perhaps spaces, dashes, dots and brackets.
pub(super) fn person_at(number: &str) -> Option<Person> {
    let is_filler = |character: char| {
        character.is_whitespace() || "-.()\u{2011}\u{2013}\u{202A}\u{202C}".contains(character)
    };
    // `+44 (0)20 ...` shows the digit that only callers at home dial.
    let number = number.replacen("(0)", "", 1).replace(is_filler, "");
    person_with_digits(number.strip_prefix('+').or(number.strip_prefix("00"))?)
}

/// From a number that starts with its country's code.
pub(super) fn person_with_digits(digits: &str) -> Option<Person> {
    let is_number = (7..=15).contains(&digits.len())
        && !digits.starts_with('0')
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| Person {
        address: Some(canonical(digits)),
        spelling: Some(format!("+{digits}")),
        ..Person::default()
    })
}

/// In three countries WhatsApp and people write one mobile number in different ways.
fn canonical(digits: &str) -> String {
    match (digits.len(), digits.as_bytes()) {
        // Brazil's have gained a 9 after the area code. Landlines, which start with 2 to 5, have not.
        (12, [b'5', b'5', _, _, b'6'..=b'9', ..]) => format!("+{}9{}", &digits[..4], &digits[4..]),
        // Mexico's may have a 1, and Argentina's a 9, after the country's code.
        (13, [b'5', b'2', b'1', ..] | [b'5', b'4', b'9', ..]) => format!("+{}{}", &digits[..2], &digits[3..]),
        _ => format!("+{digits}"),
    }
}

/// WhatsApp's id for a person at one business, such as `US.123`.
pub(super) fn is_whatsapp_id(id: &str) -> bool {
    id.split_once('.').is_some_and(|(country, rest)| {
        let is_plain = rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.');
        country.len() == 2
            && country.bytes().all(|byte| byte.is_ascii_uppercase())
            && (1..=132).contains(&rest.len())
            && is_plain
    })
}

/// From a number or an id.
pub(super) fn whatsapp_person_at(address: &str) -> Option<Person> {
    let by_id =
        || is_whatsapp_id(address).then(|| Person { handle: Some(address.to_owned()), ..Person::default() });
    person_at(address).or_else(by_id)
}

#[cfg(test)]
mod tests {
    use super::person_at;

    #[test]
    fn every_spelling_of_a_number_has_one_address() {
        for (spelling, address) in [
            ("+1 (202) 555-0101", Some("+12025550101")),
            ("0044 (0)20 7946 0000", Some("+442079460000")),
            ("+55 31 8555-0124", Some("+5531985550124")),
            ("+55 31 98555-0124", Some("+5531985550124")),
            ("+55 31 3555-0124", Some("+553135550124")),
            ("+52 1 55 5550 0124", Some("+525555500124")),
            ("+54 9 11 5555-0124", Some("+541155550124")),
            ("202 555 0101", None),
            ("+0 202 555 0101", None),
            ("+1202555010١", None),
            ("+1202555010199999", None),
        ] {
            assert_eq!(
                person_at(spelling).and_then(|person| person.address).as_deref(),
                address,
                "{spelling}"
            );
        }
    }
}
