//! Reads each input as a raw mail, and as the plain and the HTML body of a reply.

#![no_main]

#[expect(dead_code, unused_imports, reason = "the rest of the platform uses the other items")]
#[path = "../../platform/src/channels/email/read/mod.rs"]
mod read;

/// Less than the longest input, so that the cut is tried too.
const LONGEST_TEXT: usize = 3000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let own = ["desk@example.org".to_owned()];
    if let Ok(mail) = read::Mail::read(input, LONGEST_TEXT, &own) {
        assert!(mail.text.len() <= LONGEST_TEXT);
        assert!(!mail.subject.line.contains(char::is_control));
    }
    for kind in ["plain", "html"] {
        let headers = format!("Subject: Re: Visit\nContent-Type: text/{kind}\n\n");
        let raw = [headers.as_bytes(), input].concat();
        let mail = read::Mail::read(&raw, LONGEST_TEXT, &own).expect("a body alone is never too complex");
        assert!(mail.text.len() <= LONGEST_TEXT);
    }
});
