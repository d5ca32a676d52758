//! `init`, `new`, choosing what is served, and completions.

use serde_json::Value;

use crate::support::*;

async fn served(site: &Site) -> [Vec<Value>; 2] {
    let mut server = site.serve().await;
    server.key = site.read(".deskbell/local_key");
    let ids = async |list| server.list(list).await.into_iter().map(|mut item| item["id"].take()).collect();
    [ids("/v1/agents").await, ids("/v1/workflows").await]
}

#[tokio::test]
async fn init_declares_an_agent_that_answers_without_the_clinic_and_overwrites_nothing() {
    let (model, site) = (Model::start().await, Site::empty());
    site.run(&["init"], 0).await;
    assert_contains(&site.run(&["serve"], 1).await.1, "set a provider's key");

    let edited = model.settings() + &site.read("deskbell.toml");
    site.write("deskbell.toml", &edited);
    let [agents, workflows] = served(&site).await;
    assert_eq!((agents, workflows.len()), (vec!["helper".into()], 0));
    for command in ["chat", "simulate"] {
        let mut talk = Process::spawn(&mut site.command(&[command]));
        talk.input("hello\n");
        talk.prints("Re: hello").await;
    }

    assert_contains(&site.run(&["init"], 1).await.1, "exists already");
    assert_eq!(site.read("deskbell.toml"), edited);
}

#[tokio::test]
async fn only_what_is_listed_is_served_with_what_the_configuration_needs() {
    let site = Site::empty();
    let declared = "models.default.id = 'ollama/unused'\nagents.booker = { instructions = 'Book.', tools = ['booking'] }";
    site.write(
        "deskbell.toml",
        format!("served_agents = ['health-chat']\nserved_workflows = ['red-flag']\n{declared}"),
    );
    assert_eq!(served(&site).await, [["booker", "health-chat"], ["booking", "red-flag"]]);

    for (config, cause) in [
        (
            "served_agents = ['health-cat']",
            "`served_agents` lists `health-cat`, which is not registered; the nearest is `health-chat`",
        ),
        ("served_workflows = ['book']", "`served_workflows` lists `book`"),
        (
            "served_agents = []\nagents.boss = { instructions = 'Ask.', agents = ['health-chat'] }",
            "add `health-chat` to `served_agents`",
        ),
    ] {
        site.write("deskbell.toml", config);
        assert_contains(&site.run(&["serve"], 1).await.1, cause);
    }
}

#[tokio::test]
async fn new_writes_a_project_whose_dependencies_resolve_and_leaves_a_used_folder_alone() {
    let site = Site::empty();
    for (folder, name) in
        [("Ana's Desk", "ana-s-desk"), ("deep/2027", "desk-2027"), ("test", "desk-test"), ("桌", "desk")]
    {
        site.run(&["new", folder], 0).await;
        assert_contains(&site.read(&format!("{folder}/Cargo.toml")), &format!("name = \"{name}\""));
    }
    let mut cargo = std::process::Command::new(env!("CARGO"));
    let tree = cargo
        .args(["tree", "--offline", "--depth", "1"])
        .current_dir(site.path("Ana's Desk"))
        .output()
        .unwrap();
    assert_contains(&String::from_utf8_lossy(&[tree.stdout, tree.stderr].concat()), "── deskbell-platform v");
    assert_eq!(site.read("test/src/main.rs"), include_str!("../../../platform/examples/starter/main.rs"));
    site.run(&["new", "by-git", "--git", "https://git.example/\"desk\""], 0).await;
    assert_contains(
        &site.read("by-git/Cargo.toml"),
        r#"deskbell-sdk = { git = "https://git.example/\"desk\"" }"#,
    );

    site.write("used/notes.txt", "Mine.");
    assert_contains(&site.run(&["new", "used"], 1).await.1, "the folder is not empty");
    assert_contains(&site.run(&["new", "used/notes.txt"], 1).await.1, "cannot make a project");
    assert_contains(
        &site.run(&["new", "used/other", "--path", "used"], 1).await.1,
        "used is no checkout of Deskbell",
    );
    assert_eq!(site.names_in("used"), ["notes.txt"]);
}

#[tokio::test]
async fn bash_completes_a_command_and_its_flags() {
    let site = Site::empty();
    site.write("completions", site.run(&["completions", "bash"], 0).await.0);
    for (words, expected) in [("back", "backup"), ("backup --c", "--config")] {
        let (count, last) = (words.split(' ').count(), words.rsplit(' ').next().unwrap());
        let script = format!(
            ". ./completions; COMP_WORDS=(deskbell {words}); COMP_CWORD={count}; _deskbell deskbell {last}; echo $COMPREPLY"
        );
        let found = std::process::Command::new("bash")
            .args(["-c", &script])
            .current_dir(site.path(""))
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&found.stdout).trim(), expected);
    }
    site.run(&["completions", "no-such-shell"], 2).await;
}
