//! The number at which a patient wants to be texted.

use crate::Refusal;

/// Reads an international number as people write it, and gives it as `+351912345678`.
pub fn parse_phone(text: &str) -> Result<String, Refusal> {
    // `+44 (0)20 ...` shows the digit that only callers at home dial.
    let number = text.replacen("(0)", "", 1).replace([' ', '-', '.', '(', ')'], "");
    let is_number = |digits: &&str| {
        (7..=15).contains(&digits.len())
            && !digits.starts_with('0')
            && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    let digits = number.strip_prefix('+').or(number.strip_prefix("00")).filter(is_number);
    digits.map(|digits| format!("+{digits}")).ok_or(Refusal::MalformedPhone)
}

/// A mobile in Mexico, Argentina or Brazil is written with or without one digit, ahead of its last eight.
pub(crate) fn is_same_number(one: &str, other: &str) -> bool {
    let has_two_forms = |code: &&str| one.starts_with(code) && other.starts_with(code);
    let ends_alike = one.bytes().rev().take(8).eq(other.bytes().rev().take(8));
    one == other
        || ["+52", "+54", "+55"].iter().any(has_two_forms)
            && one.len().abs_diff(other.len()) == 1
            && ends_alike
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_international_number_is_read() {
        for text in ["+442079460000", " +44 (0)20 7946-0000", "0044.20.7946.0000"] {
            assert_eq!(parse_phone(text).as_deref(), Ok("+442079460000"), "{text:?}");
        }
        for text in ["020 7946 0000", "+44", "+0442079460000", "+4420794600001234", "+44 20 CALL ANA"] {
            assert_eq!(parse_phone(text), Err(Refusal::MalformedPhone), "{text:?}");
        }
    }

    #[test]
    fn a_number_with_two_forms_is_one_number() {
        assert!(is_same_number("+5491155550124", "+541155550124"));
        assert!(is_same_number("+553185550124", "+5531985550124"));
        assert!(!is_same_number("+552185550124", "+553185550124"));
    }
}
