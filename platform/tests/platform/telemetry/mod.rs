//! Metrics and traces, as Prometheus and a collector get them.

mod collector;
mod metrics;
mod traces;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::*;

const ANA: &str = "12025550101";
const NUMBER: &str = "[whatsapp.main]\nagent = 'desk'\nphone_number_id = '1'\napp_secret = 'app-secret'
verify_token = 'verify-token'\naccess_token = 'access-token'\n";

fn clinic() -> App {
    let booking: Workflow<Value> = workflow("booking", async |run: Run, _: Value| {
        quick_step(&run, "reserve").await?;
        run.say("confirm", "Booked for your rash.").await?;
        run.sleep("wait", HOUR).await?;
        run.say("remind", "Remember your rash.").await
    });
    let started = booking.clone();
    let book = define_tool("book", "Books a visit.", async move |call: ToolCall, _: ()| {
        call.start(started, json!("rash")).await?;
        Ok("Started for the rash.")
    });
    assistant([book]).workflow(booking)
}

/// Ana has booked by WhatsApp, the model has failed once on the way, and the run sleeps.
async fn booked(more: &str) -> Result<Rig> {
    let rig = Rig::with_config(clinic(), &format!("{NUMBER}{more}")).await?;
    rig.model().responds((StatusCode::SERVICE_UNAVAILABLE, "No rash today.").into_response());
    rig.model_calls(&["book"]).says("I am booking for your rash.");
    rig.whatsapp("main")?.write(ANA, "I have a rash, and my access-token").await?;
    rig.settle().await?;
    assert_eq!(rig.whatsapp("main")?.received(ANA).len(), 2);
    Ok(rig)
}

async fn scrape(rig: &Rig) -> Result<String> {
    Ok(rig.get("/metrics").send().await?.error_for_status()?.text().await?)
}

/// `series` is written without `deskbell_`, and with single quotes.
#[track_caller]
fn value(page: &str, series: &str) -> f64 {
    let start = format!("deskbell_{} ", series.replace('\'', "\""));
    let found = page.lines().find_map(|line| line.strip_prefix(&start)?.parse().ok());
    found.unwrap_or_else(|| panic!("{start}is not in:\n{page}"))
}
