//! A mailbox's table that is wrong stops the start, and says how to mend it.

use super::*;

#[tokio::test]
async fn a_bad_table_is_refused_with_its_cause_and_without_its_password() {
    // At this address it gets no simulator, and stays as it is. Nothing starts, so nothing connects.
    let plus = |keys: &str| table("desk", DESK, keys).replace("simulated", "me:hunter2@127.0.0.1");
    for (config, cause) in [
        (plus("").replace(DESK, "Desk <desk@clinic.example>"), "must be a bare address"),
        (plus("aliases = ['info']"), "[email.desk]: \"info\" must be a bare address"),
        (plus("relays = ['']"), "must be a bare address"),
        (plus(&table("twin", "DESK@clinic.example", "")), "another table has the same `address`"),
        (plus("").replace("smtp://", "http://"), "`smtp_url` must be smtps://host"),
        (plus("").replace(SECRET, ""), "cannot be empty"),
        (plus("").replace("'desk'", "'dsek'"), "the nearest is `desk`"),
        (plus("trusted_authserv = 'mx'"), "trusted_authserv_id"),
        (plus("trusted_authserv_id = ''"), "`trusted_authserv_id` must be one name"),
        (plus("trusted_authserv_id = 'mx.google.com;'"), "`trusted_authserv_id` must be one name"),
        (plus("sendgrid_public_key = 'AAAA'"), "`sendgrid_public_key` must be the key in base64"),
    ] {
        let refusal = desk_with(&config).await.err().map(|error| error.to_string()).unwrap_or_default();
        assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{cause}: {refusal}");
    }
}
