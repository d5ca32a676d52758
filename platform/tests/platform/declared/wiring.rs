use super::*;

const TOOL: &str = "description = 'Does it.'\nurl = 'http://shop.example/'";

#[tokio::test]
async fn each_mistake_names_its_file_and_its_table() {
    let idle = |name| workflow(name, async |_: Run, (): ()| Ok(()));
    let app = App::new()
        .tool(quick_tool("stock"))
        .tool(quick_tool("twin"))
        .workflow(idle("idle"))
        .workflow(idle("twin"));
    let typed = "input = { type = 'object', properties = { id = {} } }";
    for (config, message) in [
        (
            desk_with("tools = ['stok']"),
            "[agents.desk] lists `stok`, which is no tool of [tools], of [mcp] or in Rust",
        ),
        (desk_with("tools = ['twin']"), "[agents.desk] lists `twin`, and two different tools or workflows"),
        (desk_with("tools = ['stock', 'stock']"), "[agents.desk]: two tools have the name `stock`"),
        (
            desk_with("agents = ['dsek']"),
            "[agents.desk]: its child `dsek` is no agent; the nearest is `desk`",
        ),
        (desk_with("workflow = 'idle'"), "[agents.desk] has both `instructions` and `workflow`"),
        (desk_with("without_tools = ['stock']"), "[agents.desk]: `stock` is no built-in tool"),
        (desk_with("skills = ['no-such-folder']"), "[agents.desk]: no-such-folder: "),
        (desk_with("thread_key = '/id'"), "[agents.desk]: a thread key needs typed input"),
        (
            desk_with(&format!("{typed}\nthread_key = '/di'")),
            "[agents.desk]: the thread key \"/di\" names `di`",
        ),
        ("agents.desk.instructions = ' '".into(), "[agents.desk] has empty `instructions`"),
        (
            "agents.desk.workflow = 'idel'".into(),
            "[agents.desk] wraps `idel`, which is no registered workflow",
        ),
        (
            "agents.desk = { workflow = 'idle', tools = ['stock'] }".into(),
            "[agents.desk] only wraps its `workflow`",
        ),
        (format!("agents.desk.{typed}"), "[agents.desk] has `input` or `output`, and so needs"),
        ("agents.'a b'.instructions = 'Help.'".into(), "[agents.a b]: \"a b\" cannot name an agent"),
        (format!("[tools.'a b']\n{TOOL}"), "[tools.a b]: \"a b\" cannot name a tool"),
        (
            format!("[tools.t]\n{TOOL}\nparameters.type = 'string'"),
            "[tools.t]: the parameters of `t` need `type = \"object\"`",
        ),
    ] {
        assert_contains(&start_error(app.clone(), &config).await, &format!("deskbell.toml: {message}"));
    }
}

#[tokio::test]
async fn a_value_that_cannot_be_used_names_its_line() {
    for (config, message) in [
        (
            format!("[tools.t]\n{TOOL}\nparameters.type = 'thing'"),
            "line 4: `tools.t.parameters`: this is not a JSON Schema",
        ),
        (
            format!("[tools.t]\n{TOOL}\nheaders.'a b' = 'c'"),
            "line 4: `tools.t.headers`: the header \"a b\" has",
        ),
        (format!("[tools.t]\n{TOOL}\nheaders.a = '${{UNSET}}'"), "line 4: `UNSET` is not set"),
        (format!("[tools.t]\n{}", TOOL.replace("http", "ftp")), "line 3: `tools.t.url`: expected an address"),
        ("[mcp.m]\nurl = 'http://shop.example/'".into(), "line 1: `mcp.m`: missing key `tools`"),
    ] {
        assert_contains(&start_error(App::new(), &config).await, &format!("deskbell.toml, {message}"));
    }
}
