//! `deskbell usage`

use deskbell_sdk::{App, Result};
use jiff::civil::Date;
use serde_json::{Value, json};

use super::reach::Reach;
use super::screen::{Screen, print};
use super::table::{print_table, rows};
use crate::client::Client;
use crate::server::Duty;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    filter: Filter,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reach: Reach,
}

#[derive(clap::Args, serde::Serialize)]
struct Filter {
    /// What to add up by
    #[arg(long, default_value = "day", value_parser = ["day", "agent", "user", "thread", "turn", "model"])]
    by: String,
    /// Only this agent's calls
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Only this user's, by the id that `--by user` shows
    #[arg(long, value_name = "ID")]
    user_id: Option<String>,
    /// Only this thread's
    #[arg(long = "thread", value_name = "ID")]
    thread_id: Option<String>,
    /// The first day, such as 2027-01-06
    #[arg(long, value_name = "DAY")]
    from: Option<Date>,
    /// The last day
    #[arg(long, value_name = "DAY")]
    to: Option<Date>,
}

pub(super) async fn usage(app: App, arguments: Arguments) -> Result<()> {
    let (client, own_server) = arguments.reach.client(app, Duty::Answer).await?;
    let result = list(&client, &arguments).await;
    if let Some(server) = own_server {
        server.stop(std::future::pending()).await;
    }
    result
}

async fn list(client: &Client, Arguments { filter, json, .. }: &Arguments) -> Result<()> {
    let request = client.get("/v1/usage").query(filter).build()?;
    let mut totals: Vec<Value> =
        client.list(&format!("/v1/usage?{}", request.url().query().unwrap_or_default()), "").await?;
    if *json {
        print(&format!("{:#}\n", Value::from(totals)));
    } else if totals.is_empty() {
        Screen::note("There are no such calls.");
    } else {
        for total in &mut totals {
            total[&filter.by] = total["id"].take();
            total["cost"] = json!(total["cost"].as_f64().map(|cost| format!("{cost:.6}")));
            total["note"] = json!((total["is_estimate"] == true).then_some("partly estimated"));
        }
        print_table(rows(
            &totals,
            &[&filter.by, "calls", "input_tokens", "cached_tokens", "output_tokens", "cost", "note"],
        ));
    }
    Ok(())
}
