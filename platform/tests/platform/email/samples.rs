//! The mails in `cases/`. They were written for this project, and `expected.json` is model-labelled.

use super::*;

fn case(name: &str) -> Result<Vec<u8>> {
    Ok(std::fs::read(format!("{}/tests/platform/email/cases/{name}", env!("CARGO_MANIFEST_DIR")))?)
}

#[tokio::test]
async fn each_sample_is_read_and_answered_as_expected() -> Result<()> {
    let (rig, cases) = (desk("").await?, serde_json::from_slice::<Vec<Value>>(&case("expected.json")?)?);
    for expected in &cases {
        rig.deliver(case(text(&expected["file"]))?).await?;
        let log = rig.log(&rig.newest_thread().await?).await?;
        assert_eq!(log.len(), if expected["expect_turn"] == true { 2 } else { 1 }, "{expected}");
        for (list, is_there) in [("must_contain", true), ("must_not_contain", false)] {
            for words in expected[list].as_array().ok_or("no list")? {
                assert_eq!(text(&log[0]["content"]).contains(text(words)), is_there, "{words}: {}", log[0]);
            }
        }
    }
    assert_eq!(rig.list("/v1/threads").await?.len(), cases.len());
    Ok(())
}

#[tokio::test]
async fn a_third_partys_reply_starts_afresh_and_leaves_the_thread_to_its_owner() -> Result<()> {
    for trust in ["", VOUCHED] {
        let rig = desk(TRUSTING).await?;
        for name in ["01-inline-answers.eml", "14-third-party-reply.eml"] {
            rig.deliver([trust.as_bytes(), &case(name)?].concat()).await?;
        }
        let threads = rig.list("/v1/threads").await?;
        assert_ne!(threads[0]["user_id"], threads[1]["user_id"]);
        for (from, thread) in ["maya@example.org", "carl@example.org"].into_iter().zip(&threads) {
            let answer =
                rig.exchange(from, &format!("{trust}{}", citing(&rig.last_to(from))), "recall").await?;
            assert_eq!((&*answer.text, rig.log(thread).await?.len()), ("2 earlier, nothing", 4));
        }
    }
    Ok(())
}
