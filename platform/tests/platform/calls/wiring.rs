use deskbell_platform::testing::Desk;

use super::*;

#[tokio::test]
async fn a_wiring_mistake_stops_the_start() {
    #[derive(Deserialize, JsonSchema)]
    struct Odd(#[schemars(regex(pattern = "("))] String);
    let (desk, done) = (|| plain_agent("desk"), async |_: Turn| Ok(()));
    for (agents, config, cause) in [
        (vec![desk().agents(["triag"]), triage()], "", "its child `triag` is no agent"),
        (
            vec![desk().agents(["triage"]).tools([quick_tool("triage")]), triage()],
            "",
            "two tools have the name `triage`",
        ),
        (vec![desk().on("add", add).on("add", add)], "", "two handlers for `add`"),
        (vec![desk().on("thread.created", add)], "", "cannot name a message"),
        (
            vec![desk().on_lifecycle(Lifecycle::Created, done).on_lifecycle(Lifecycle::Created, done)],
            "",
            "two handlers",
        ),
        (
            vec![desk().on("odd", async |_: Turn, odd: Odd| Ok(odd.0))],
            "",
            "the message `odd`: the schema cannot be used",
        ),
        (vec![desk().thread_key("/order")], "", "a thread key needs typed input"),
        (vec![triage().thread_key("order")], "", "must be a path"),
        (vec![triage().thread_key("/ordre")], "", "names `ordre`"),
        (vec![declared_agent::<String, String>("declared", "Judge.")], "", "needs the model `default`"),
        (vec![typed_agent("desk", add)], WHATSAPP, "is typed"),
    ] {
        let started = Desk::builder(app_of(agents)).config(config).without_model().start().await;
        assert_has(
            &started.err().unwrap_or_else(|| panic!("it started despite: {cause}")).to_string(),
            cause,
        );
    }
}
