use super::read;

const BLOCK: &str = "From: Dr Lee <lee@gp.example>\nSent: Monday, March 2, 2026 9:00 AM\nTo: Ana\nSubject: Referral\n\nLeft knee";
const QUOTE: &str = "On Mon, 2 Mar 2026 at 09:00, Dr Lee <lee@gp.example> wrote:\n> Left knee";
const APPLE: &str = "> On 2 Mar 2026, at 09:00, Dr Lee <lee@gp.example> wrote:\n>\n> Left knee";

fn text(headers: &str, body: &str) -> String {
    read(format!("From: ana@example.com\nTo: desk@example.org\n{headers}\n\n{body}").as_bytes()).text
}

#[test]
fn somebody_elses_mail_stays_and_ours_goes() {
    for (headers, words) in [
        ("Subject: Please book\nIn-Reply-To: <1@outlook.example>", "Soon, please."),
        ("Subject: Re: Referral\nIn-Reply-To: <1@outlook.example>\nCc: lee@gp.example", "Soon, please."),
        ("Subject: Re: Referral\nReferences: <1@example.org> <2@mail.gp.example>", "Soon, please."),
        ("Subject: Re: Referral", "Adding the clinic. Can you book this?"),
    ] {
        for quote in [BLOCK, QUOTE, APPLE] {
            let body = format!("{words}\n\n{quote}");
            assert_eq!(text(headers, &body), body, "{headers}");
            assert_eq!(
                text(headers, &body.replace("lee@gp.example", "Desk+1@example.org")),
                words,
                "{headers}"
            );
        }
    }
}

#[test]
fn a_mail_that_is_pasted_above_our_own_stays_unless_it_is_the_senders() {
    let headers = "Subject: Re: Visit\nIn-Reply-To: <1@example.org>";
    for pasted in [BLOCK, QUOTE, &BLOCK.replace(" <lee@gp.example>", "")] {
        for history in [BLOCK, QUOTE, APPLE] {
            let history =
                history.replace("lee@gp.example", "desk@example.org").replace("Left knee", "Which day?");
            let written = format!("Soon, please.\n\n{pasted}");
            assert_eq!(text(headers, &format!("{written}\n\n{history}")), written);
        }
    }
    let chain = ["ana@example.com", "desk@example.org"].map(|author| BLOCK.replace("lee@gp.example", author));
    assert_eq!(text(headers, &format!("Any news?\n\n{}", chain.join("\n\n"))), "Any news?");
}

#[test]
fn a_forward_is_known_behind_a_gateways_tag() {
    for (subject, is_forward) in [
        ("EXTERNAL: FW: Referral", true),
        ("[EXT][Bulk] *Caution* WG: Referral", true),
        ("EXTERNAL: Re: FW: Referral", false),
        ("Re: EXTERNAL: FW: Referral", false),
    ] {
        let mail =
            text(&format!("Subject: {subject}\nIn-Reply-To: <1@example.org>"), &format!("Soon.\n\n{BLOCK}"));
        assert_eq!(mail.contains("Left knee"), is_forward, "{subject}");
    }
}
