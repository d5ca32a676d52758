//! The three model APIs, each against a stand-in that refuses what its provider refuses.

mod endings;
mod fallbacks;
mod faults;
mod opaque;
mod quirks;
mod reports;
mod requests;
mod rules;
mod stand_in;
mod told;
mod wire;

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use deskbell_sdk::*;
use serde_json::{Value, json};

use crate::support::answers::{piped, refused, streamed};
use crate::support::*;
use stand_in::StandIn;
use wire::Part::{Call, Text, Thought};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Api {
    Chat,
    Responses,
    Messages,
}

const APIS: [Api; 3] = [Api::Chat, Api::Responses, Api::Messages];
/// For tests that move the clock while a request is under way.
const LONG_LIMITS: &str = "limits = { turn_time = '24h', model_time = '24h', model_silence = '4h' }";

impl Api {
    /// Of its provider, and of an alias of that provider's model `m`.
    fn name(self) -> &'static str {
        ["chat", "responses", "messages"][self as usize]
    }

    fn key(self) -> String {
        format!("sk-swordfish-{}", self.name())
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Optional {
    x: Option<u8>,
}

/// Since `x` may be left out, it would run even with arguments that were lost.
fn note() -> Tool {
    define_tool("f", "Notes x.", async |call: ToolCall, Optional { x }| {
        call.resource::<Probe>()?.mark(format!("f {x:?}"));
        Ok(format!("{x:?}"))
    })
}

/// Each message is the id of the model that is to answer it.
fn switchboard() -> App {
    let agent = chat_agent("desk", async |turn: Turn| {
        turn.submit(turn.messages()).instructions("Be brief.").model(turn.input().text()).await
    });
    App::new().agent(agent.tools([note(), held_tool("slow")]))
}

/// A desk with a provider of each API.
struct Bench {
    rig: Rig,
    providers: Vec<StandIn>,
}

impl Bench {
    async fn start(config: &str) -> Result<Self> {
        Self::with_app(switchboard(), config).await
    }

    async fn with_app(app: App, config: &str) -> Result<Self> {
        let (mut providers, mut config) = (Vec::new(), config.to_owned());
        for (api, protocol) in APIS.into_iter().zip(["openai-chat", "openai-responses", "anthropic"]) {
            let provider = StandIn::start(api).await?;
            let (name, url, key) = (api.name(), &provider.url, api.key());
            config += &format!(
                "\nproviders.{name} = {{ api = '{protocol}', base_url = '{url}', api_key = '{key}' }}"
            );
            config += &format!("\nmodels.{name}.id = '{name}/m'");
            providers.push(provider);
        }
        Ok(Self { rig: Rig::with_config(app, &config).await?, providers })
    }

    fn at(&self, api: Api) -> &StandIn {
        &self.providers[api as usize]
    }

    /// Has `api` answer, on a thread of its own.
    async fn ask_of(&self, api: Api) -> Result<String> {
        self.ask(api.name(), api.name()).await
    }

    /// Why a turn on a new thread fails.
    async fn cause(&self, model: &str) -> Result<String> {
        let (status, error) = self.failure(&fastrand::u64(..).to_string(), model).await?;
        assert_eq!(status, 502);
        Ok(text(&error["message"]).to_owned())
    }

    /// Nothing shows when a wait begins, so the clock moves in steps, with a request's time between them.
    async fn pass_time_until(&self, holds: impl Fn() -> bool) -> Result<()> {
        let limit = self.now() + Duration::from_hours(23);
        while !holds() {
            assert!(self.now() < limit, "it never came about");
            self.set_time(self.now() + Duration::from_secs(60));
            ok(self.get("/readyz")).await?;
        }
        Ok(())
    }
}

fn error(status: u16, error: Value) -> Response {
    refused(StatusCode::from_u16(status).expect("a status"), json!({ "error": error }))
}

fn throttled(header: &'static str, wait: &'static str) -> Response {
    ([(header, wait)], error(429, json!({ "type": "rate_limit_error", "message": "Slow down." })))
        .into_response()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Deref for Bench {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl DerefMut for Bench {
    fn deref_mut(&mut self) -> &mut Rig {
        &mut self.rig
    }
}
