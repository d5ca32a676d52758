use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::internal::{Interest, Scope, TurnHost};
use crate::{
    Attachment, Capability, Env, File, Input, Message, ReadRecords, Records, Result, RunHandle, Start,
    Submit, UsageOf, UsageTotal, Workflow,
};
use crate::{Sending, json, named};

/// One run of an agent's `execute` function, for one message. See [`chat_agent`](crate::chat_agent).
#[derive(Clone)]
pub struct Turn(pub(crate) Arc<dyn TurnHost>);

impl Turn {
    /// The turn's id. It is the same after a restart.
    pub fn id(&self) -> &str {
        self.0.turn_id()
    }

    /// The thread's id.
    pub fn thread_id(&self) -> &str {
        self.0.thread_id()
    }

    /// The id of the thread's user.
    pub fn user_id(&self) -> &str {
        self.0.user_id()
    }

    /// The thread's channel, such as `whatsapp.main`. A thread of the chat route has none.
    pub fn channel(&self) -> Option<&str> {
        self.0.channel()
    }

    /// The user's address on that channel, such as `+351912345678`. Not everybody on WhatsApp shows one.
    pub fn address(&self) -> Option<&str> {
        self.0.address()
    }

    /// What has just arrived.
    pub fn input(&self) -> &Input {
        self.0.input()
    }

    /// The thread so far, oldest first, ending with the message that has just arrived. Of a long one it is the latest
    /// messages, after one that sums up the earlier.
    pub fn messages(&self) -> Vec<Message> {
        self.0.messages().to_vec()
    }

    /// When the turn started. Unlike the system's clock, it is the same after a restart and tests can set it.
    pub fn now(&self) -> SystemTime {
        self.0.now()
    }

    /// The configuration's variables and secrets.
    pub fn env(&self) -> &Env {
        &self.0.ambient().env
    }

    /// The resource of this type, from [`App::resource`](crate::App::resource).
    pub fn resource<T: 'static>(&self) -> Result<&T> {
        self.0.ambient().resource()
    }

    /// The thread's state. Changes are stored with the reply.
    pub fn state(&self) -> Records {
        Records::new(self.0.clone(), Scope::Thread)
    }

    /// What the agent is told besides instructions and messages.
    pub fn context(&self) -> crate::Context {
        crate::Context(self.0.clone())
    }

    /// The app's records, which steps write.
    pub fn records(&self) -> ReadRecords {
        ReadRecords::new(self.0.clone(), Scope::App)
    }

    /// The memory of the thread's user, which spans their threads. Steps write it.
    pub fn user(&self) -> ReadRecords {
        ReadRecords::new(self.0.clone(), Scope::User)
    }

    /// Whether [`submit`](Self::submit) has a model to use without being given one. A model that cannot call the
    /// agent's tools does not count.
    pub fn has_model(&self) -> bool {
        self.0.has_model()
    }

    /// Whether the configuration has this alias, and it lists this capability or lists none.
    pub fn model_can(&self, alias: &str, capability: Capability) -> bool {
        self.0.model_can(alias, capability)
    }

    /// Reads a file of one of this user's threads.
    pub async fn open(&self, attachment: &Attachment) -> Result<File> {
        self.0.open(attachment.id.clone()).await
    }

    /// Adds up what model calls have used.
    pub fn usage(&self, of: UsageOf) -> UsageTotal {
        UsageTotal::new(self.0.clone(), of)
    }

    /// Asks the model, runs the tools that it calls, and gives its last answer.
    ///
    /// ```
    /// # use deskbell_sdk::*;
    /// async fn execute(turn: Turn) -> Result<Reply> {
    ///     turn.submit(turn.messages()).instructions("Answer in one line.").model("gpt-4o-mini").await
    /// }
    /// ```
    pub fn submit(&self, messages: impl IntoIterator<Item = Message>) -> Submit {
        Submit::new(self.0.clone(), messages.into_iter().collect())
    }

    /// Adds an event to the log, at once, for whoever follows it. Its `name` is 1 to 64 letters, digits, `-` and `_`. A resumed turn does not publish it again.
    pub async fn publish<T: Serialize + Sync + ?Sized>(&self, name: &str, data: &T) -> Result<()> {
        self.0.publish(name.to_owned(), json::encode(data)?).await
    }

    /// Sends a [named message](crate::Agent::on), once, to a thread of `agent`. An unknown `thread_id` starts one.
    pub fn send<T: Serialize + ?Sized>(&self, agent: &str, thread_id: &str, name: &str, data: &T) -> Sending {
        Sending::new(self.0.clone(), agent, thread_id, name, data)
    }

    /// Calls one of the agent's [children](crate::Agent::agents), once, and waits up to `limits.call_time` for its output. An
    /// untyped agent takes and gives a string.
    pub fn call_agent<O: DeserializeOwned>(
        &self,
        agent: &str,
        input: &(impl Serialize + ?Sized),
    ) -> impl Future<Output = Result<O>> + Send {
        let request = named::call(agent, input);
        async { json::decode(&self.0.call_agent(request?).await?, "the agent's output") }
    }

    /// From now on, each event called `name` that is published in the thread or by the run `source` comes to this thread as a
    /// named message. The agent must [handle](crate::Agent::on) that name.
    pub async fn subscribe(&self, source: &str, name: &str) -> Result<()> {
        self.0.subscribe(Interest { source: source.to_owned(), name: name.to_owned() }, true).await
    }

    /// Ends that.
    pub async fn unsubscribe(&self, source: &str, name: &str) -> Result<()> {
        self.0.subscribe(Interest { source: source.to_owned(), name: name.to_owned() }, false).await
    }

    /// Starts a run of `workflow` in this thread. One `name` starts it once in a turn, however often the
    /// turn is resumed. What the run says follows this turn's reply.
    pub fn start<I: Serialize, O: 'static>(
        &self,
        name: &str,
        workflow: Workflow<I, O>,
        input: I,
    ) -> Start<O> {
        let (host, name) = (self.0.clone(), name.to_owned());
        Start::new(self.0.clone(), &workflow, &input, move |request| host.start(name, request))
    }

    /// The run of `workflow` that has this [key](Start::key) or else this id, unless it is another user's.
    pub fn find_run<I, O>(
        &self,
        workflow: Workflow<I, O>,
        key: impl Into<String>,
    ) -> impl Future<Output = Result<Option<RunHandle<O>>>> + Send {
        RunHandle::find(self.0.clone(), workflow.definition.name, key.into())
    }
}
