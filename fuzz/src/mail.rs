//! Reads each input as a raw mail, and as the plain and the HTML body of a reply.

#![no_main]

#[expect(dead_code, reason = "the rest of the platform reads the other fields")]
#[path = "../../platform/src/channels/email/read/mod.rs"]
mod read;

/// Less than the longest input, so that the cut is tried too.
const LONGEST_TEXT: usize = 3000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Ok(mail) = read::Mail::read(input, LONGEST_TEXT) {
        assert!(mail.text.len() <= LONGEST_TEXT);
        assert!(!mail.subject.line.contains(char::is_control));
    }
    for kind in ["plain", "html"] {
        let headers = format!("Subject: Re: Visit\nContent-Type: text/{kind}\n\n");
        let raw = [headers.as_bytes(), input].concat();
        let mail = read::Mail::read(&raw, LONGEST_TEXT).expect("a body alone is never too complex");
        assert!(mail.text.len() <= LONGEST_TEXT);
    }
});
