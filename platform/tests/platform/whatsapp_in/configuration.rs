//! A channel's table that is wrong stops the start, and says how to mend it.

use super::*;

#[tokio::test]
async fn a_bad_table_is_refused_with_its_cause() {
    let main = table("main", 1);
    let plus = |keys: &str| format!("{main}{keys}");
    for (config, cause) in [
        (
            main.replace("'desk'", "'dsek'"),
            "[whatsapp.main]: there is no agent `dsek`; the nearest is `desk`",
        ),
        (main.replace("'1'", "'+1 202 555 0100'"), "[whatsapp.main]: `phone_number_id` must be the digits"),
        (main.replace("app_secret = 'app-secret'", ""), "app_secret"),
        (main.replace("'app-secret'", "''"), "cannot be empty"),
        (table("'a/b'", 1), "a channel"),
        (plus(&table("twin", 1)), "another table has the same `phone_number_id`"),
        (plus("burst_tme = '2s'"), "burst_time"),
        (plus("burst_time = 'soon'"), "burst_time"),
        (plus("messages_per_minute = 0"), "a whole number from 1"),
        (plus("fallback = 'whatsapp.main'"), "`fallback` must name another channel's table"),
        (plus("fallback = 'sms'"), "the channels are: whatsapp.main"),
        (plus("start_words = []"), "[whatsapp.main]: `start_words` needs a word"),
        (plus("start_words = [' ']"), "[whatsapp.main]: `start_words` needs a word"),
        (plus("start_words = ['stop!']"), "[whatsapp.main]: `stop!` is among both"),
    ] {
        let refusal = Rig::with_config(echo(), &config).await.err().map(|error| error.to_string());
        assert!(refusal.as_ref().is_some_and(|refusal| refusal.contains(cause)), "{cause}: {refusal:?}");
    }
}
