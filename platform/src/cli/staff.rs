//! `deskbell staff`

use deskbell_sdk::{App, Result};
use serde_json::{Value, json};

use super::reach::Reach;
use super::screen::{Screen, print};
use super::table::{print_table, rows};
use crate::client::Client;
use crate::server::Duty;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    reach: Reach,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the accounts (the default)
    #[command(after_help = "Example:\n  deskbell staff list --json")]
    List,
    /// Print a one-time link with which somebody chooses a new password
    #[command(after_help = "Example:\n  deskbell staff link ana@clinic.example --remove-totp")]
    Link {
        /// The account's email
        email: String,
        /// Also remove their TOTP, if they have lost their authenticator
        #[arg(long)]
        remove_totp: bool,
    },
}

pub(super) async fn staff(app: App, Arguments { command, json, reach }: Arguments) -> Result<()> {
    let (client, own_server) = reach.client(app, Duty::Answer).await?;
    let link = match command.unwrap_or(Command::List) {
        Command::List => list(&client, json).await.map(|()| None),
        Command::Link { email, remove_totp } => link(&client, &email, remove_totp).await.map(Some),
    };
    let own_url = own_server.as_ref().map(|server| server.local_url());
    if let Some(server) = own_server {
        server.stop(std::future::pending()).await;
    }
    let Some(link) = link? else { return Ok(()) };
    // With no `public_url`, it names the port of this command's own server, which has gone.
    let link = match own_url.and_then(|url| link.strip_prefix(&url)) {
        Some(path) => format!("{}{path}", reach.usual_url()?),
        None => link,
    };
    print(&if json { format!("{:#}\n", json!({ "link": link })) } else { format!("{link}\n") });
    Ok(())
}

async fn list(client: &Client, as_json: bool) -> Result<()> {
    let accounts: Vec<Value> = client.list("/v1/staff", "").await?;
    if as_json {
        print(&format!("{:#}\n", Value::from(accounts)));
    } else if accounts.is_empty() {
        Screen::note("There is no account yet. `deskbell serve` prints a link that makes the first.");
    } else {
        print_table(rows(&accounts, &["name", "email", "role", "has_password", "has_totp"]));
    }
    Ok(())
}

async fn link(client: &Client, email: &str, remove_totp: bool) -> Result<String> {
    let accounts: Vec<Value> = client.list("/v1/staff", "").await?;
    let account = accounts.iter().find(|account| account["email"] == email.trim().to_ascii_lowercase());
    let id = account.and_then(|account| account["id"].as_str());
    let id = id.ok_or(format!("no account has the email {email}; `deskbell staff` lists them"))?;
    let request = client.post(&format!("/v1/staff/{id}/reset"), &json!({ "totp": remove_totp }));
    let answer: Value = client.send(request).await?.json().await?;
    Ok(answer["link"].as_str().ok_or("the server gave no link")?.to_owned())
}
