//! What a tool call or a hook can reach.

use std::sync::Arc;
use std::time::SystemTime;

use deskbell_sdk::internal::{
    Addition, AgentRequest, Ambient, Bindings, BoxFuture, CallHost, Interest, LookUp, Lookup, Scope,
    StartRequest, SubmitRequest, Submitter, TurnHost,
};
use deskbell_sdk::{
    Attachment, Capability, ErrorKind, File, Input, Message, Reply, Result, Role, Usage, UsageOf,
};

use super::call::ActiveCall;
use super::host::ActiveTurn;
use super::messages;
use super::remote::{Acting, Actor};
use crate::runtime::changes::overlay;
use crate::runtime::dialogue::Dialogue;
use crate::runtime::names::check_key;
use crate::runtime::{lasting, lock, storage_error};
use crate::store::Found;

impl Bindings for ActiveCall {
    fn publish(&self, name: String, data: String) -> BoxFuture<'_, Result<()>> {
        Box::pin(messages::publish(self, name, data))
    }

    fn call_agent(&self, request: AgentRequest) -> BoxFuture<'_, Result<String>> {
        Box::pin(messages::call_agent(self, request))
    }

    fn model_can(&self, alias: &str, capability: Capability) -> bool {
        self.turn.model_can(alias, capability)
    }

    fn open(&self, id: String) -> BoxFuture<'_, Result<File>> {
        self.turn.open(id)
    }

    fn usage(&self, of: UsageOf, day: Option<Option<String>>) -> BoxFuture<'_, Result<Usage>> {
        Box::pin(self.turn.tab.usage(of, day))
    }

    fn add(&self, addition: Addition) -> BoxFuture<'_, Result<()>> {
        Box::pin(messages::add(self, addition, self.author()))
    }

    fn author(&self) -> String {
        self.tool.get().map_or_else(|| self.turn.author(), |name| format!("tool {name}"))
    }

    fn ambient(&self) -> &Ambient {
        self.turn.ambient()
    }

    fn now(&self) -> SystemTime {
        self.turn.runtime.clock.now().into()
    }

    fn read(&self, scope: Scope, lookup: Lookup) -> BoxFuture<'_, Result<Found>> {
        Box::pin(async move {
            if scope != Scope::Thread || self.is_hook {
                return self.turn.read_current(scope, &lookup).await;
            }
            self.wait_for_state().await;
            let found = self.turn.read_current(scope, &lookup).await?;
            Ok(overlay(found, &lookup, &lock(&self.changes)))
        })
    }

    fn write(&self, _: Scope, key: String, value: Option<String>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            if self.is_hook {
                return Err(lasting(ErrorKind::Invalid, "a hook reads the state, and cannot change it"));
            }
            self.wait_for_state().await;
            self.turn.runtime.add_change(&mut lock(&self.changes), key, value)
        })
    }
}

impl Acting for ActiveCall {
    fn turn(&self) -> &ActiveTurn {
        &self.turn
    }

    fn actor(&self) -> &Actor {
        &self.actor
    }
}

impl Submitter for ActiveCall {
    fn has_model(&self) -> bool {
        self.turn.has_model()
    }

    fn submit(self: Arc<Self>, request: SubmitRequest) -> BoxFuture<'static, Result<Reply>> {
        Box::pin(async move {
            Dialogue::reply(
                &self.turn.runtime,
                &self.turn.tab,
                self.turn.model(request.model.as_deref())?,
                &request,
            )
            .await
        })
    }
}

impl TurnHost for ActiveCall {
    fn turn_id(&self) -> &str {
        self.turn.turn_id()
    }

    fn thread_id(&self) -> &str {
        self.turn.thread_id()
    }

    fn user_id(&self) -> &str {
        self.turn.user_id()
    }

    fn channel(&self) -> Option<&str> {
        self.turn.channel()
    }

    fn address(&self) -> Option<&str> {
        self.turn.address()
    }

    fn input(&self) -> &Input {
        self.turn.input()
    }

    fn messages(&self) -> &[Message] {
        self.turn.messages()
    }

    fn subscribe(&self, interest: Interest, is_on: bool) -> BoxFuture<'_, Result<()>> {
        Box::pin(messages::subscribe(self, interest, is_on))
    }

    fn start(self: Arc<Self>, name: String, request: StartRequest) -> BoxFuture<'static, Result<String>> {
        Box::pin(async move {
            check_key("the name of a start", &name)?;
            self.start_run(format!("{}/start/{}/{name}", self.name, request.workflow), request).await
        })
    }
}

impl CallHost for ActiveCall {
    fn idempotency_key(&self) -> &str {
        &self.key
    }

    fn look_up(&self, look_up: LookUp) -> BoxFuture<'_, Result<String>> {
        Box::pin(async move {
            let ActiveTurn { runtime, claim, .. } = &*self.turn;
            if let LookUp::Revisions { subject: asked, .. } = &look_up {
                self.turn.note_looked_at(|subject| subject.to_string() == *asked);
            }
            runtime.outlast_outage(|| runtime.look_up(claim, &look_up)).await.map_err(storage_error)
        })
    }

    fn attachments(&self) -> Vec<Attachment> {
        let from_user = self.messages().iter().filter(|message| message.role() == Role::User);
        from_user.flat_map(|message| message.attachments()).cloned().collect()
    }

    fn start_unnamed(self: Arc<Self>, request: StartRequest) -> BoxFuture<'static, Result<String>> {
        Box::pin(async move {
            let workflow = request.workflow.clone();
            // Before the commit, which goes on even if the call times out meanwhile.
            lock(&self.started).push(workflow.clone());
            let started = self.start_run(self.actor.name(format!("start/{workflow}")), request).await;
            let mut workflows = lock(&self.started);
            if let (Err(_), Some(index)) = (&started, workflows.iter().position(|other| *other == workflow)) {
                workflows.remove(index);
            }
            started
        })
    }
}
