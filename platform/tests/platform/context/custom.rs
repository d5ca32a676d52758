use super::*;

fn with_blocks(blocks: impl IntoIterator<Item = Block>) -> App {
    App::new().agent(model_agent("desk").blocks(blocks))
}

fn cart() -> Block {
    let add = define_tool("add_pear", "Adds a pear.", async |call: ToolCall, (): ()| {
        let pears = call.context().block::<u32>("cart").await?.map_or(0, |cart| cart.value);
        call.context().set_block("cart", &(pears + 1)).await
    });
    block("cart", async |_: Turn, pears: u32| {
        Ok(if pears == 0 { String::new() } else { format!("{pears} <pears>") })
    })
    .tools([add])
}

#[tokio::test]
async fn a_block_has_its_own_state_and_tools_and_another_can_read_who_wrote_it() -> Result<()> {
    let audit = block("audit", async |turn: Turn, (): ()| {
        Ok(turn
            .context()
            .block::<u32>("cart")
            .await?
            .map(|cart| format!("The cart was filled by {}.", cart.author))
            .unwrap_or_default())
    });
    let rig = opened(with_blocks([cart(), audit])).await?;
    assert_eq!(rig.last_told().whole(), format!("{WHERE}\n[08:00] Hello."));
    rig.model_calls(&["add_pear", "add_pear"]);
    rig.ask("t", "Two pears.").await?;
    assert_eq!(rig.next_block("t", "cart").await?, "2 &lt;pears>");
    assert_eq!(rig.last_told().block("audit"), Some("The cart was filled by tool add_pear."));
    rig.ask("t", "Thanks.").await?;
    assert_eq!(rig.last_told().context, "unchanged since your last turn: where, cart, audit\n\n[08:00] ");
    Ok(())
}

#[tokio::test]
async fn a_block_lives_for_its_turns_after_each_change() -> Result<()> {
    let rig = opened(with_blocks([cart().lifetime(2)])).await?;
    for _ in 0..2 {
        rig.model_calls(&["add_pear"]);
        rig.ask("t", "A pear.").await?;
        for expected in ["1 &lt;pears>", "-", "nothing now", "-"] {
            assert_eq!(rig.next_block("t", "cart").await?, expected);
        }
        assert_eq!(rig.state("t").await?, json!({}));
    }
    Ok(())
}

#[tokio::test]
async fn a_declared_agent_keeps_notes_and_tasks() -> Result<()> {
    let rig = desk_with(
        App::new(),
        "[agents.desk]\ninstructions = 'Help.'\nblocks = ['notes', 'tasks']\nwithout_blocks = ['where']",
    )
    .await?;
    rig.model()
        .calls("add_task", json!({ "text": "Call\nback" }))
        .calls("add_task", json!({ "text": "Send the form" }));
    rig.model().calls("finish_task", json!({ "number": 1 })).calls("finish_task", json!({ "number": 1 }));
    rig.model().calls("add_note", json!({ "text": "Prefers mornings" }));
    rig.ask("t", "Hello.").await?;
    assert_eq!(rig.last_results()[3], "Error: none of the tasks has the number 1");
    rig.ask("t", "And?").await?;
    let expected = "<block name=\"notes\">\n1. Prefers mornings\n</block>\n<block name=\"tasks\">\n2. Send the form\n</block>\n\nAnd?";
    assert_eq!(rig.last_told().whole(), expected);
    Ok(())
}

#[tokio::test]
async fn a_block_that_fails_or_is_wired_wrongly_is_named() -> Result<()> {
    let writing = block("bad", async |turn: Turn, (): ()| {
        turn.context().set_block("bad", &()).await.map(|()| String::new())
    });
    let rig = desk_with(with_blocks([writing]), "").await?;
    assert_has(text(&rig.failure("t", "Hello.").await?.1["message"]), "the block `bad` failed");
    for (app, config, cause) in [
        (with_blocks([cart(), cart()]), "", "a block called `cart` already"),
        (
            with_blocks([block("view", async |_: Turn, (): ()| Ok(String::new()))]),
            "",
            "a block called `view` already",
        ),
        (App::new(), "[agents.desk]\ninstructions = 'Help.'\nblocks = ['note']", "takes `notes` and `tasks`"),
    ] {
        assert_has(&Rig::with_config(app, config).await.err().ok_or("it started")?.to_string(), cause);
    }
    Ok(())
}
