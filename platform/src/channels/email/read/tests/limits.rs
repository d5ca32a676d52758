use super::super::{Mail, TooComplex};
use super::{LONGEST_TEXT, multipart, read, text_of};

fn refusal(raw: &str) -> Option<TooComplex> {
    Mail::read(raw.as_bytes(), LONGEST_TEXT, &[]).err()
}

#[test]
fn a_mail_may_have_500_parts_with_the_one_that_holds_them() {
    assert_eq!(read(multipart("mixed", &["\na"; 499]).as_bytes()).text.lines().count(), 499);
    assert!(matches!(refusal(&multipart("mixed", &["\na"; 500])), Some(TooComplex::Parts)));
}

#[test]
fn parts_and_attached_mails_may_be_nested_20_deep() {
    let parts = |depth| {
        (0..depth).fold("\nCore".to_owned(), |inner, level| multipart(&format!("x{level}"), &[&inner]))
    };
    let mails = |depth| "Content-Type: message/rfc822\n\n".repeat(depth) + "\nCore";
    for (inside, past) in [(parts(20), parts(21)), (mails(20), mails(21))] {
        assert!(read(inside.as_bytes()).text.ends_with("Core"));
        assert!(matches!(refusal(&past), Some(TooComplex::Nesting)));
    }
}

#[test]
fn headers_may_have_500_000_bytes() {
    let mail = |length: usize| format!("X: {}\n\nBody", "a".repeat(length - 4));
    assert_eq!(read(mail(500_000).as_bytes()).text, "Body");
    assert!(matches!(refusal(&mail(500_001)), Some(TooComplex::Headers)));
}

#[test]
fn a_parameter_may_come_in_256_pieces() {
    for count in [256, 257] {
        let pieces: String = (0..count).map(|index| format!(";\n name*{index}=a")).collect();
        let raw = format!("Content-Type: application/pdf{pieces}\n\n%PDF");
        assert_eq!(read(raw.as_bytes()).attachments[0].name, "a".repeat(256));
    }
}

#[test]
fn text_is_cut_at_its_limit_between_characters() {
    let text = |raw: &str, limit| Mail::read(raw.as_bytes(), limit, &[]).unwrap().text;
    assert_eq!(text("\ncafé", 5), "café");
    assert_eq!(text("\ncafé", 4), "caf");
    assert_eq!(text(&format!("Content-Type: message/rfc822\n\n\n{}", "a".repeat(200)), 100).len(), 100);
}

#[test]
fn a_subject_is_cut_at_300_characters() {
    for length in [300, 301] {
        assert_eq!(
            read(format!("Subject: {}\n\n", "é".repeat(length)).as_bytes()).subject.line,
            "é".repeat(300)
        );
    }
}

#[test]
fn an_image_shown_in_place_is_a_decoration_up_to_15_000_bytes() {
    for (length, files) in [(15_000, 0), (15_001, 1)] {
        let raw = format!("Content-Type: image/png\nContent-ID: <a>\n\n{}", "a".repeat(length));
        assert_eq!(read(raw.as_bytes()).attachments.len(), files);
    }
}

#[test]
fn a_signature_has_at_most_15_lines() {
    for (lines, kept) in [(15, 0), (16, 16)] {
        let text = text_of("Visit", &format!("Yes\n-- \n{}", "Ana\n".repeat(lines)));
        assert_eq!(text.matches("Ana").count(), kept);
    }
}

#[test]
fn an_answer_keeps_10_lines_of_its_quote() {
    for lines in [10, 11] {
        let body = format!("On 2 March 2026, Desk wrote:\n{}\nYes\n\n> Regards", "> Old\n".repeat(lines));
        assert_eq!(text_of("Re: Visit", &body), "> Old\n".repeat(10) + "\nYes");
    }
}
