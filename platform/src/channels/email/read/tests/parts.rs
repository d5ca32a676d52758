use super::{multipart, read};

const PDF: &str = "Content-Type: application/pdf; name=a.pdf\nContent-Transfer-Encoding: base64\n\nJVBERg==";

fn text(raw: impl AsRef<[u8]>) -> String {
    read(raw.as_ref()).text
}

#[test]
fn every_body_part_is_read() {
    let raw = multipart("mixed", &["\nBefore", PDF, "Content-Type: text/html\n\n<p>Between</p>", "\nAfter"]);
    let mail = read(raw.as_bytes());
    assert_eq!(mail.text, "Before\nBetween\n\nAfter");
    let [file] = &mail.attachments[..] else { panic!("not one attachment") };
    assert_eq!((&*file.name, &*file.media_type, &*file.bytes), ("a.pdf", "application/pdf", &b"%PDF"[..]));
}

#[test]
fn of_alternatives_the_plain_one_is_read_unless_it_says_nothing() {
    for (plain, expected) in [("Plain", "Plain"), (" \n", "Rich"), ("See the HTML.", "See the HTML.\nRich")] {
        let parts = [&format!("\n{plain}"), "Content-Type: text/html\n\n<b>Rich</b>"];
        assert_eq!(text(multipart("alternative", &parts)), expected);
    }
}

#[test]
fn html_is_read_as_it_would_be_shown() {
    for (html, expected) in [
        ("<title>T</title><style>p{}</style><script>a<b</script><!-- c -->Hello", "Hello"),
        ("caf&eacute;&nbsp;&amp;\n  t&#233;", "café & té"),
        ("<div>a</div><div>b<br>c</div><ul><li>d<li>e</ul>", "a\nb\nc\n- d\n- e"),
        ("<table><tr><td>Day<td>Tuesday<tr><td>Time<td>10</table>", "Day Tuesday\nTime 10"),
        ("<pre>a  b\nc</pre>", "a  b\nc"),
        ("<a href='https://example.com/a'>this</a>", "this (https://example.com/a)"),
        ("<a href='https://example.com/a'>example.com/a</a>", "example.com/a"),
        ("<img alt=Logo src=a.png>1 < 2 <b>and</i></div> so", "1 < 2 and\nso"),
    ] {
        assert_eq!(text(format!("Content-Type: text/html\n\n{html}")), expected);
    }
}

#[test]
fn charsets_are_read_as_senders_mean_them() {
    let cases: &[(&str, &[u8], &str)] = &[
        // The first five have a character that the charset so named lacks.
        ("ks_c_5601-1987", b"\xBE\xC8\xB3\xE7\x8C\x63", "안녕똠"),
        ("gb2312", b"\xC4\xE3\xBA\xC3\x94\x39\xFC\x36", "你好😀"),
        ("ISO-8859-1", b"\x93caf\xE9\x94 \x805", "“café” €5"),
        ("us-ascii", b"caf\xE9", "café"),
        ("big5", b"\xA7\x41\xA6\x6E\xA3\xE1", "你好€"),
        ("cp949", b"\xBE\xC8\xB3\xE7", "안녕"),
        ("cp932", b"\x82\xCD\x82\xA2", "はい"),
        ("ISO-2022-JP", b"\x1B$B$O$$\x1B(B", "はい"),
        ("KOI8-R", b"\xF0\xD2\xC9\xD7\xC5\xD4", "Привет"),
        ("utf-16", b"\xFF\xFEH\0\xE9\0", "Hé"),
        ("utf-16", b"\xFE\xFF\0H\0\xE9", "Hé"),
        ("utf-16le", b"\x14\x04\x30\x04", "Да"),
        ("x-unknown", "café".as_bytes(), "café"),
        ("x-unknown", b"caf\xE9", "café"),
        ("iso-2022-kr", b"Room 12", "Room 12"),
        // Mislabelled.
        ("iso-8859-1", "café".as_bytes(), "café"),
        ("utf-8", b"caf\xE9", "café"),
        ("utf-8", b"caf\xC3\xA9 \xFF", "café \u{FFFD}"),
        ("utf-8", b"\xFF\xFEH\0\xE9\0", "Hé"),
        ("utf-16", b"Yes please", "Yes please"),
        ("us-ascii", b"\x1B$B$O$$\x1B(B", "はい"),
    ];
    for (charset, body, expected) in cases {
        let headers = format!("Content-Type: text/plain; charset={charset}\n\n");
        assert_eq!(text([headers.as_bytes(), body].concat()), *expected, "{charset}");
    }
    assert_eq!(text(b"Content-Type: text/html\n\n<meta charset=\"koi8-r\">\xE4\xC1"), "Да");
}

#[test]
fn subjects_are_decoded_to_one_line() {
    let cases: &[(&[u8], &str, (bool, bool))] = &[
        (b"=?utf-8?Q?Re:_caf=C3=A9=0D=0Anow?=", "café now", (true, false)),
        (b"caf\xE9", "café", (false, false)),
        (b"[External] AW: Fwd:\n Visit", "Visit", (true, false)),
        (b"Fwd: Re[2]: Note: visit", "Note: visit", (false, true)),
    ];
    for (line, topic, kinds) in cases {
        let subject = read(&[b"Subject: ", *line, b"\n\n"].concat()).subject;
        assert_eq!((&*subject.topic, (subject.is_reply, subject.is_forward)), (*topic, *kinds));
    }
}

#[test]
fn flowed_lines_are_joined() {
    for (parameters, body, expected) in [
        ("format=flowed", "one \r\ntwo\r\nthree", "one two\nthree"),
        ("format=Flowed; DelSp=Yes", "火曜 \r\n日 and  \r\nmore", "火曜日 and more"),
        ("format=flowed", "> a \r\n> b \r\n>> c \r\nd", "> a b \n>> c \nd"),
        ("format=flowed", "a\r\n From here", "a\nFrom here"),
        ("format=flowed", "Yes \r\n-- \r\nAna", "Yes"),
        ("format=fixed", "one \r\ntwo", "one \ntwo"),
    ] {
        assert_eq!(text(format!("Content-Type: text/plain; {parameters}\r\n\r\n{body}")), expected);
    }
}

#[test]
fn an_attached_mail_is_read_with_its_files_and_outlasts_the_history() {
    let attached = format!(
        "Content-Type: message/rfc822\n\nFrom: =?utf-8?Q?Jos=C3=A9?= <jose@example.com>\nSubject: Results\n{}",
        multipart("related", &["\nAll normal.", PDF])
    );
    let reply = "\nHere it is.\n\nOn 2 March 2026, Desk wrote:\n> Send it.";
    let raw = format!("Subject: Re: Visit\n{}", multipart("mixed", &[reply, &attached]));
    let mail = read(raw.as_bytes());
    assert_eq!(
        mail.text,
        "Here it is.\n\n[an attached mail]\nFrom: José <jose@example.com>\nSubject: Results\n\nAll normal."
    );
    assert_eq!(mail.attachments.len(), 1);
}

#[test]
fn broken_mime_is_read_as_well_as_it_can_be() {
    for raw in [
        "Yes please",
        "Subject: No blank line\nYes please",
        "From ana@example.com Mon Mar  2 09:14:02 2026\nSubject: a\n\nYes please",
        "\u{FEFF}Subject: a\nstray\nTo: desk@example.org\n\nYes please",
        "Content-Type: text\n\nYes please",
        "Content-Type: multipart/mixed; boundary=b\n\nYes please",
        "Content-Type: multipart/mixed; boundary=b\n\n--b\n\nYes please",
        "Content-Type: multipart/mixed; boundary=b\n\n--b \nYes please\n--b--",
        "Content-Type: multipart/mixed\n\n--b\n\nYes please\n--b--",
        "Content-Transfer-Encoding: base64\n\nYes please",
        "Content-Transfer-Encoding: base64\n\nWWVzIA==\ncGxl*YXNl",
        "Content-Transfer-Encoding: quoted-printable\n\nYes=20p= \r\n=6cease=",
        "Content-Transfer-Encoding: x-unknown\n\nYes\0 please",
    ] {
        assert_eq!(text(raw), "Yes please", "{raw:?}");
    }
    assert_eq!(text("Content-Transfer-Encoding: quoted-printable\n\n1=1 and =ZZ"), "1=1 and =ZZ");
    assert_eq!(text(""), "");
}
