//! The table of targets. Deskbell and the peers that are installed take turns, and each figure is the median of its rounds.

mod alone;
mod plot;
mod systems;

use std::collections::BTreeMap;
use std::path::Path;

use deskbell_sdk::Result;
pub(crate) use systems::five_steps;
use systems::{Measure, System};

const ROUNDS: usize = 3;
/// Summaries, and numbers that take another byte.
const BYTES_TOLERANCE: f64 = 0.05;

#[derive(Default)]
struct Figures(BTreeMap<(System, Measure), Vec<f64>>);

impl Figures {
    fn get(&self, system: System, measure: Measure) -> Option<f64> {
        self.0.get(&(system, measure)).map(|rounds| median(rounds.clone()))
    }

    fn best(&self, systems: &[System], measure: Measure) -> Option<(System, f64)> {
        let known = systems.iter().filter_map(|system| Some((*system, self.get(*system, measure)?)));
        let sign = if measure.is_rate() { 1.0 } else { -1.0 };
        known.max_by(|one, other| (sign * one.1).total_cmp(&(sign * other.1)))
    }

    /// Deskbell is to be `target` times as good as the best of `peers`.
    fn compare(&self, title: &str, (own, measure): (System, Measure), peers: &[System], target: f64) {
        let Some(ours) = self.get(own, measure) else {
            return println!("| {title} | needs DESKBELL_TEST_DATABASE | | | |");
        };
        let Some((peer, theirs)) = self.best(peers, measure) else {
            return println!("| {title} | {} | not measured | {target} times | |", number(ours));
        };
        let ratio = if measure.is_rate() { ours / theirs } else { theirs / ours };
        let outcome = format!("{:.1} times: {}", (ratio * 10.0).floor() / 10.0, verdict(ratio >= target));
        println!(
            "| {title} | {} | {}, {} | {target} times | {outcome} |",
            number(ours),
            number(theirs),
            peer.name()
        );
    }
}

pub(crate) async fn measure(rounds: Option<usize>) -> Result<()> {
    let (mut figures, mut own) = (Figures::default(), Vec::new());
    for round in 1..=rounds.unwrap_or(ROUNDS).max(1) {
        for system in System::ALL.into_iter().filter(|system| system.can_run()) {
            let measured = match system.measure().await {
                Err(error) if !system.is_deskbell() => {
                    println!("{} is left out of round {round}: {error}", system.name());
                    continue;
                }
                measured => measured?,
            };
            eprintln!("round {round}, {}: {measured:.2?}", system.name());
            for (measure, value) in measured {
                figures.0.entry((system, measure)).or_default().push(value);
            }
        }
        let measured = [alone::streams().await?, alone::full_database().await?, alone::growth().await?];
        eprintln!("round {round}, streams, a full database and growth: {measured:.2?}");
        own.push(measured);
    }
    print_targets(&figures, std::array::from_fn(|row| median(own.iter().map(|round| round[row]).collect())));
    print_figures(&figures);
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("performance.svg");
    std::fs::write(&path, plot::draw(&figures)?)?;
    println!("\nThe plot is {}", path.display());
    Ok(())
}

fn print_targets(figures: &Figures, [streams, full, growth]: [f64; 3]) {
    use Measure::{IdleMegabytes, LoneMillis, ReadyMillis, Turns, Workflows};
    use System::{Dbos, LangGraphPostgres, Postgres, Sqlite};
    let peers = &System::ALL[2..];
    println!("| Measure | Deskbell | Best peer | Target | Result |\n|---|---|---|---|---|");
    figures.compare("Turns a second, SQLite", (Sqlite, Turns), peers, 20.0);
    figures.compare("Turns a second, PostgreSQL", (Postgres, Turns), &[LangGraphPostgres], 10.0);
    figures.compare("Median turn in ms, one conversation", (Sqlite, LoneMillis), peers, 6.0);
    figures.compare("Five-step workflows a second, SQLite", (Sqlite, Workflows), &[Dbos], 15.0);
    figures.compare("Five-step workflows a second, PostgreSQL", (Postgres, Workflows), &[Dbos], 6.0);
    figures.compare("Start to ready in ms", (Sqlite, ReadyMillis), peers, 8.0);
    let idle = figures.get(Sqlite, IdleMegabytes).unwrap_or(f64::NAN);
    let smallest =
        figures.best(peers, IdleMegabytes).map(|(peer, size)| format!("{size:.0}, {}", peer.name()));
    println!(
        "| Idle memory in MB | {idle:.1} | {} | under 30 | {} |",
        smallest.unwrap_or_default(),
        verdict(idle < 30.0)
    );
    println!(
        "| Peak MB with 5,000 streamed turns | {streams:.0} | | under 400, no errors | {} |",
        verdict(streams < 400.0)
    );
    println!(
        "| Rate with a million messages, against none | {:.0}% | | 80% | {} |",
        full * 100.0,
        verdict(full >= 0.8)
    );
    let is_same = (growth - 1.0).abs() <= BYTES_TOLERANCE;
    println!(
        "| Stored bytes of turn 1,000, against turn 10 | {:.0}% | | the same, within 5% | {} |",
        growth * 100.0,
        verdict(is_same)
    );
}

fn print_figures(figures: &Figures) {
    let titles = Measure::ALL.map(Measure::title).join(" | ");
    println!("\n| System | {titles} |\n|---{}|", "|---".repeat(Measure::ALL.len()));
    for system in System::ALL.into_iter().filter(|system| system.can_run()) {
        let cells = Measure::ALL.map(|measure| figures.get(system, measure).map(number).unwrap_or_default());
        println!("| {} | {} |", system.name(), cells.join(" | "));
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

fn number(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        ..999.5 => format!("{value:.0}"),
        _ => format!("{},{:03}", value.round() as u64 / 1000, value.round() as u64 % 1000),
    }
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
