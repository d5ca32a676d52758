//! `kill -9`, at chosen moments and at random ones.

use std::cell::Cell;
use std::time::Duration;

use deskbell_platform::testing::ScriptedModel;
use futures_util::future::join_all;

use crate::support::{Database, Hold, Model, Server, Site, booking_request, slot, wait_until};

const THREAD: &str = "ana";

// What follows `FROM`, to count how far the first booking has come.
const TOOL_CALLS: &str = "events WHERE name = 'tool.started'";
const TOOL_RESULTS: &str = "events WHERE name = 'tool.done'";
const RUNS: &str = "runs";
const CLAIMED_RUNS: &str = "runs WHERE node IS NOT NULL";
const RESERVED_SLOTS: &str = "records WHERE scope = 'app' AND key LIKE 'slot/%'";
const WORDS_OF_RUNS: &str = "deferred_messages";

/// A server in the first model call of a booking, with more messages queued behind it.
struct Scene {
    server: Server,
    database: Database,
    site: Site,
    model: Model,
    sent: [String; 4],
}

impl Scene {
    async fn begin() -> Self {
        let model = Model::start().await;
        model.hold(Hold::Everything);
        let site = Site::with(&model);
        let server = site.serve().await;
        let sent = [
            booking_request("Ana", &slot(0)),
            "thanks".into(),
            booking_request("Rui", &slot(1)),
            "bye".into(),
        ];
        server.queue(THREAD, &sent).await;
        model.has_been_asked(1).await;
        Self { server, database: site.database().await, site, model, sent }
    }

    async fn is_at(&mut self, counts: &[(&str, i64)]) -> bool {
        for (rows, count) in counts {
            if self.database.count(rows).await != *count {
                return false;
            }
        }
        true
    }

    /// Kills the server, and checks by what it left behind that it had come as far as `counts` and no further.
    async fn kill_at(&mut self, counts: &[(&str, i64)]) {
        self.server.process.kill();
        let unanswered = [("turns WHERE status = 'running'", 1), ("turns WHERE status = 'queued'", 3)];
        for (rows, count) in counts.iter().chain(&unanswered) {
            assert_eq!(self.database.count(rows).await, *count, "{rows}");
        }
    }

    /// Lets the booking go on until it inserts a row into `table` for which `condition` holds. A trigger
    /// keeps that statement from ending, and the server is killed in it.
    async fn kill_in_insert(&mut self, table: &str, condition: &str, counts: &[(&str, i64)]) {
        let trigger =
            format!("CREATE TRIGGER stall BEFORE INSERT ON {table} FOR EACH ROW WHEN ({condition})");
        let (install, remove) = match self.database {
            Database::Sqlite(_) => (
                format!(
                    "CREATE VIEW endless AS WITH RECURSIVE again AS (SELECT 1 UNION ALL SELECT 1 FROM again)
                     SELECT * FROM again;
                     {trigger} BEGIN SELECT count(*) FROM endless; END;
                     PRAGMA busy_timeout = 300"
                ),
                "DROP TRIGGER stall; DROP VIEW endless",
            ),
            Database::Postgres(_) => (
                format!(
                    "SELECT pg_advisory_lock(hashtext(current_schema()));
                     CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
                     'BEGIN PERFORM pg_advisory_xact_lock(hashtext(current_schema())); RETURN NEW; END';
                     {trigger} EXECUTE FUNCTION stall()"
                ),
                "SELECT pg_advisory_unlock_all(); DROP FUNCTION stall CASCADE",
            ),
        };
        self.database.execute(&install).await;
        self.model.hold(Hold::AfterTool);
        wait_until("the insert to stall", async || self.is_at(counts).await && self.is_stalled().await).await;
        self.kill_at(counts).await;
        self.database.execute(remove).await;
    }

    async fn is_stalled(&mut self) -> bool {
        match self.database {
            Database::Sqlite(_) => (self.database.try_execute("BEGIN IMMEDIATE; ROLLBACK").await)
                .is_err_and(|error| error.to_string().contains("database is locked")),
            Database::Postgres(_) => {
                let waiting = "pg_locks WHERE locktype = 'advisory' AND NOT granted
                               AND pg_backend_pid() = ANY (pg_blocking_pids(pid))";
                self.database.count(waiting).await > 0
            }
        }
    }

    /// Restarts, and checks that nothing is lost or doubled. The model must have been asked
    /// `times_asked` times in all what to do with the first message.
    async fn assert_recovers(mut self, times_asked: usize) {
        self.model.hold(Hold::Nothing);
        self.server = self.site.serve().await;
        self.server.assert_each_handled_once(THREAD, &self.sent).await;
        for rows in [TOOL_CALLS, TOOL_RESULTS, RUNS, RESERVED_SLOTS] {
            assert_eq!(self.database.count(rows).await, 2, "{rows}");
        }
        let requests = self.model.script.requests();
        let last_messages = requests.iter().filter_map(|request| request["messages"].as_array()?.last());
        let words = last_messages.filter_map(|message| message["content"].as_str().map(ScriptedModel::words));
        assert_eq!(words.filter(|words| *words == self.sent[0]).count(), times_asked);
    }
}

#[tokio::test]
async fn a_kill_in_a_model_call_asks_again_and_answers_every_message_once() {
    let mut scene = Scene::begin().await;
    scene.kill_at(&[(TOOL_CALLS, 0)]).await;
    scene.assert_recovers(2).await;
}

#[tokio::test]
async fn a_kill_in_the_model_call_after_the_tool_repeats_neither_answer_nor_tool() {
    let mut scene = Scene::begin().await;
    scene.model.hold(Hold::AfterTool);
    scene.model.has_been_asked(2).await;
    wait_until("the run to confirm", async || scene.is_at(&[(WORDS_OF_RUNS, 1)]).await).await;
    scene.kill_at(&[(TOOL_RESULTS, 1), (RUNS, 1), (WORDS_OF_RUNS, 1)]).await;
    scene.assert_recovers(1).await;
}

#[tokio::test]
async fn a_kill_in_the_tool_runs_it_again_from_the_recorded_answer() {
    let mut scene = Scene::begin().await;
    scene.kill_in_insert("runs", "TRUE", &[(TOOL_CALLS, 1), (RUNS, 0), (TOOL_RESULTS, 0)]).await;
    scene.assert_recovers(1).await;
}

#[tokio::test]
async fn a_kill_after_the_tool_has_started_its_run_starts_no_second_one() {
    let mut scene = Scene::begin().await;
    scene.kill_in_insert("events", "NEW.name = 'tool.done'", &[(RUNS, 1), (TOOL_RESULTS, 0)]).await;
    scene.assert_recovers(1).await;
}

#[tokio::test]
async fn a_kill_in_the_step_runs_it_again_and_confirms_once() {
    let mut scene = Scene::begin().await;
    scene.kill_in_insert("records", "NEW.scope = 'app'", &[(CLAIMED_RUNS, 1), (RESERVED_SLOTS, 0)]).await;
    scene.assert_recovers(1).await;
}

/// Run again, the step would find its own slot taken, and the run would not confirm.
#[tokio::test]
async fn a_kill_between_the_step_and_the_confirmation_does_not_repeat_the_step() {
    let mut scene = Scene::begin().await;
    scene.kill_in_insert("deferred_messages", "TRUE", &[(RESERVED_SLOTS, 1), (WORDS_OF_RUNS, 0)]).await;
    scene.assert_recovers(1).await;
}

#[tokio::test]
async fn kills_at_random_moments_under_load_lose_and_double_nothing() {
    const SEED: u64 = 9;
    const KILLS: usize = 5;

    let model = Model::start().await;
    let site = Site::with(&model);
    let mut random = fastrand::Rng::with_seed(SEED);
    let mut threads = ["ana", "rui", "eva", "ivo"].map(|thread| (thread, Vec::new()));
    let numbers = Cell::new(0);
    let next_message = || match numbers.replace(numbers.get() + 1) {
        number if number % 2 == 0 => booking_request("Ana", &slot(number / 2)),
        number => format!("message {number}"),
    };

    let mut server = site.serve().await;
    for _ in 0..KILLS {
        // Each client writes until the server dies, so every kill leaves each with a message in doubt.
        let clients = threads.iter_mut().map(async |(thread, sent)| {
            loop {
                let text = next_message();
                sent.push(text.clone());
                let Ok(reply) = server.try_chat(thread, &text).await else { break };
                assert_eq!(reply, format!("Re: {text}"));
            }
        });
        let kill = async {
            model.has_been_asked(model.script.requests().len() + random.usize(1..20)).await;
            tokio::time::sleep(Duration::from_millis(random.u64(..30))).await;
            server.process.signal("KILL");
        };
        tokio::join!(join_all(clients), kill);
        assert_eq!(server.process.exit_code().await, None);

        server = site.serve().await;
        for (thread, sent) in &threads {
            let in_doubt = sent.last().unwrap();
            assert_eq!(server.chat(thread, in_doubt).await, format!("Re: {in_doubt}"));
        }
    }
    for (thread, sent) in &threads {
        server.assert_each_handled_once(thread, sent).await;
    }
}
