//! What this process has counted since it started.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::Telemetry;
use super::exposition::{Exposition, Family, Histogram};
use crate::usage::Usage;

/// Something that has happened, mostly in a commit.
pub(crate) enum Tally {
    /// With no duration, it never started.
    Turn {
        agent: String,
        status: &'static str,
        duration: Option<Duration>,
    },
    /// One call may be stored twice.
    Tokens {
        model: String,
        usage: Usage,
        is_counted: Arc<AtomicBool>,
    },
    ModelError {
        model: String,
        kind: &'static str,
    },
    Run {
        workflow: String,
        status: &'static str,
    },
    Delivery {
        channel: String,
        status: String,
    },
}

#[derive(Default)]
pub(crate) struct Metrics(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    turns: Family<f64>,
    turn_times: Family<Histogram>,
    tokens: Family<f64>,
    model_errors: Family<f64>,
    runs: Family<f64>,
    deliveries: Family<f64>,
}

/// What waits, as the database has it.
pub(crate) struct Backlog {
    /// Each queue's name, its length, and how long its oldest has waited.
    pub(crate) queues: Vec<(String, i64, Duration)>,
    /// By workflow.
    pub(crate) unfinished_runs: Vec<(String, i64)>,
}

impl Metrics {
    /// Starts the usual series at zero, since Prometheus sees no increase in a series' first value.
    pub(crate) fn expect(&self, agents: &[String], workflows: &[String], channels: &[String]) {
        let Counts { turns, runs, deliveries, .. } = &mut *self.counts();
        for (family, names, success) in
            [(turns, agents, "done"), (runs, workflows, "done"), (deliveries, channels, "sent")]
        {
            for name in names {
                family.series(name, success);
                family.series(name, "failed");
            }
        }
    }

    pub(crate) fn count(&self, tally: &Tally) {
        let mut counts = self.counts();
        match tally {
            Tally::Turn { agent, status, duration } => {
                *counts.turns.series(agent, status) += 1.0;
                if let Some(duration) = duration {
                    counts.turn_times.series(agent, "").observe(duration.as_secs_f64());
                }
            }
            Tally::Tokens { model, usage, is_counted } => {
                if !is_counted.swap(true, Ordering::Relaxed) {
                    let Usage { input_tokens, output_tokens, cached_tokens, .. } = *usage;
                    for (kind, count) in
                        [("input", input_tokens), ("output", output_tokens), ("cached", cached_tokens)]
                    {
                        *counts.tokens.series(model, kind) += count.max(0) as f64;
                    }
                }
            }
            Tally::ModelError { model, kind } => *counts.model_errors.series(model, kind) += 1.0,
            Tally::Run { workflow, status } => *counts.runs.series(workflow, status) += 1.0,
            Tally::Delivery { channel, status } => *counts.deliveries.series(channel, status) += 1.0,
        }
    }

    /// In Prometheus's text format. With no `backlog`, the database did not answer.
    pub(crate) fn render(&self, backlog: Option<&Backlog>, telemetry: &Telemetry) -> String {
        let mut page = Exposition::default();
        let counts = self.counts();
        for (name, help, labels, family) in [
            ("turns_total", "Turns that have ended.", ["agent", "status"], &counts.turns),
            (
                "tokens_total",
                "Tokens of model calls. Input includes cached.",
                ["model", "kind"],
                &counts.tokens,
            ),
            (
                "model_errors_total",
                "Requests to models that failed.",
                ["model", "kind"],
                &counts.model_errors,
            ),
            ("runs_total", "Runs that have ended.", ["workflow", "status"], &counts.runs),
            (
                "deliveries_total",
                "Sends that have reached a status.",
                ["channel", "status"],
                &counts.deliveries,
            ),
        ] {
            page.numbers(name, help, labels, family);
        }
        page.histograms(
            "turn_duration_seconds",
            "From a turn's start to its end.",
            "agent",
            &counts.turn_times,
        );
        drop(counts);

        let is_up = Family::of([("", f64::from(u8::from(backlog.is_some())))]);
        page.numbers("database_up", "Whether the database answered this scrape.", ["", ""], &is_up);
        if let Some(Backlog { queues, unfinished_runs }) = backlog {
            let lengths = Family::of(queues.iter().map(|(name, length, _)| (name.as_str(), *length as f64)));
            page.numbers("queue_length", "Turns, runs or sends that wait.", ["queue", ""], &lengths);
            let ages = Family::of(queues.iter().map(|(name, _, age)| (name.as_str(), age.as_secs_f64())));
            page.numbers("queue_age_seconds", "How long the oldest has waited.", ["queue", ""], &ages);
            let runs = Family::of(unfinished_runs.iter().map(|(name, count)| (name.as_str(), *count as f64)));
            page.numbers("unfinished_runs", "Runs that are running or parked.", ["workflow", ""], &runs);
        }
        if let Some(tracer) = &telemetry.tracer {
            let dropped = [("queue_full", &tracer.overflowed), ("export_failed", &*tracer.undelivered)];
            let dropped = Family::of(dropped.map(|(why, count)| (why, count.load(Ordering::Relaxed) as f64)));
            page.numbers("dropped_spans_total", "Spans that reached no collector.", ["reason", ""], &dropped);
        }
        page.text
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
