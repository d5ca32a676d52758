//! Which messages make one turn, and which start a new thread.

use super::*;

const BURST: &str = "burst_time = '1m'";

impl Line {
    /// Writes, and then moves the clock without waiting for the turn.
    async fn write_and_pause(&self, body: &str, seconds: u64) -> Result<()> {
        self.meta().write(ANA, body).await?;
        self.set_time(self.now() + Duration::from_secs(seconds));
        Ok(())
    }
}

#[tokio::test]
async fn messages_are_one_turn_until_a_pause_and_only_short_ones_are_waited_after() -> Result<()> {
    let (line, long) = (Line::start(echo(), BURST).await?, "a".repeat(301));
    for (body, pause) in [("Hi", 40), ("I need", 40), ("a visit", 61), ("Also", 30), (&long, 31), (&long, 0)]
    {
        line.write_and_pause(body, pause).await?;
    }
    line.settle().await?;

    assert_eq!(
        line.phone(ANA),
        ["re: Hi\nI need\na visit", &format!("re: Also\n{long}"), &format!("re: {long}")]
    );
    let roles = column(&line.log("messages").await?, "role");
    assert_eq!(
        roles,
        json!(["user", "user", "user", "assistant", "user", "user", "assistant", "user", "assistant"])
    );
    Ok(())
}

#[tokio::test]
async fn a_burst_that_never_pauses_is_still_answered() -> Result<()> {
    let line = Line::start(echo(), BURST).await?;
    for _ in 0..21 {
        line.write_and_pause("a", 1).await?;
    }
    line.write_and_pause("b", 61).await?;
    line.settle().await?;

    assert_eq!(line.phone(ANA).iter().map(|reply| reply.lines().count()).collect::<Vec<_>>(), [20, 2]);
    Ok(())
}

#[tokio::test]
async fn a_burst_goes_on_across_a_crash_with_its_files() -> Result<()> {
    let mut line = Line::start(assistant([]), BURST).await?;
    line.write_and_pause("One", 10).await?;
    line.meta().attach(ANA, File::new("", "image/gif", "GIF89a"), "Two").await?;
    line.crash_and_restart().await?;
    line.write_and_pause("Three", 61).await?;
    line.settle().await?;

    assert_eq!(line.last_prompt(), ["user: One", "user: [image] Two <image_url>", "user: Three"]);
    assert_eq!(line.phone(ANA), ["Noted."]);
    let path = format!("/v1/files/{}", text(&line.log("messages").await?[1]["files"][0]["id"]));
    assert_eq!(line.get(&path).send().await?.text().await?, "GIF89a");
    Ok(())
}

#[tokio::test]
async fn a_turn_that_has_acted_is_resumed_with_the_messages_that_it_had() -> Result<()> {
    let mut line = Line::start(assistant([held_tool("slow")]), BURST).await?;
    line.model_calls(&["slow"]);
    let start = line.now();
    line.write_and_pause("One", 1).await?;
    line.write_and_pause("Two", 61).await?;
    line.probe.reached("slow", 1).await;
    // As on a node whose clock is behind.
    line.set_time(start);
    line.meta().write(ANA, "Three").await?;

    line.crash().await?;
    line.probe.release("slow");
    line.go_down_for(HOUR).await?;
    line.settle().await?;

    let contents = column(&line.log("messages").await?, "content");
    assert_eq!(contents, json!(["One", "Two", "Noted.", "Three", "Noted."]));
    Ok(())
}

#[tokio::test]
async fn a_long_silence_starts_a_new_thread_of_the_same_user_unless_a_question_is_open() -> Result<()> {
    let asking = workflow("asking", async |run: Run, (): ()| run.ask("ask", "Tea?", DAY).await);
    let line = Line::start(assistant([]).workflow(asking), "new_thread_after = '2h'").await?;
    for (silence, messages_seen) in [(0, 1), (90, 3), (90, 5), (121, 1)] {
        line.advance(Duration::from_mins(silence)).await?;
        line.write(ANA, "Hello").await?;
        assert_eq!(line.last_prompt().len(), messages_seen, "{silence}");
    }
    assert_eq!(line.user(0).await?, line.user(1).await?);

    let run = line.launch("asking", json!({ "thread_id": line.threads("id").await?[1] })).await?;
    line.advance(3 * HOUR).await?;
    line.write(ANA, "Green").await?;
    assert_eq!((text(&line.run(&run).await?["output"]), line.threads("id").await?.len()), ("Green", 2));
    Ok(())
}
