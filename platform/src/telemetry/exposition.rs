//! Series with bounded labels, and Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;

/// An author's code may name any model, so names past these share one series.
const MOST_NAMES: usize = 200;
const LONGEST_NAME: usize = 128;
const OTHER: &str = "_other";
/// In seconds.
const BUCKETS: [f64; 12] = [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];

/// One metric's series: by a name, and then by one of a few fixed words.
#[derive(Default)]
pub(super) struct Family<T>(BTreeMap<String, BTreeMap<String, T>>);

impl<T: Default> Family<T> {
    pub(super) fn series(&mut self, name: &str, word: &str) -> &mut T {
        let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
        let name = if self.0.len() < MOST_NAMES || self.0.contains_key(name) { name } else { OTHER };
        self.0.entry(name.to_owned()).or_default().entry(word.to_owned()).or_default()
    }

    fn all(&self) -> impl Iterator<Item = (&str, &str, &T)> {
        (self.0.iter()).flat_map(|(name, words)| {
            words.iter().map(move |(word, value)| (name.as_str(), word.as_str(), value))
        })
    }
}

impl Family<f64> {
    pub(super) fn of<'a>(values: impl IntoIterator<Item = (&'a str, f64)>) -> Self {
        let mut family = Self::default();
        values.into_iter().for_each(|(name, value)| *family.series(name, "") += value);
        family
    }
}

#[derive(Default)]
pub(super) struct Histogram {
    /// Each counts all that were no larger than its bound.
    buckets: [f64; BUCKETS.len()],
    count: f64,
    sum: f64,
}

impl Histogram {
    pub(super) fn observe(&mut self, value: f64) {
        for (count, _) in self.buckets.iter_mut().zip(BUCKETS).filter(|(_, bound)| value <= *bound) {
            *count += 1.0;
        }
        (self.count, self.sum) = (self.count + 1.0, self.sum + value);
    }
}

#[derive(Default)]
pub(super) struct Exposition {
    pub(super) text: String,
}

impl Exposition {
    /// A counter if its name ends in `_total`, else a gauge. A label with no name is left out.
    pub(super) fn numbers(&mut self, metric: &str, help: &str, labels: [&str; 2], family: &Family<f64>) {
        self.heading(metric, help, if metric.ends_with("_total") { "counter" } else { "gauge" });
        for (name, word, value) in family.all() {
            self.sample(metric, &[(labels[0], name), (labels[1], word)], *value);
        }
    }

    pub(super) fn histograms(&mut self, metric: &str, help: &str, label: &str, family: &Family<Histogram>) {
        self.heading(metric, help, "histogram");
        for (name, _, Histogram { buckets, count, sum }) in family.all() {
            let bounds = BUCKETS.iter().map(f64::to_string).chain(["+Inf".to_owned()]);
            for (bound, count) in bounds.zip(buckets.iter().chain([count])) {
                self.sample(&format!("{metric}_bucket"), &[(label, name), ("le", bound.as_str())], *count);
            }
            self.sample(&format!("{metric}_sum"), &[(label, name)], *sum);
            self.sample(&format!("{metric}_count"), &[(label, name)], *count);
        }
    }

    fn heading(&mut self, metric: &str, help: &str, kind: &str) {
        let _ = writeln!(self.text, "# HELP deskbell_{metric} {help}\n# TYPE deskbell_{metric} {kind}");
    }

    fn sample(&mut self, metric: &str, labels: &[(&str, &str)], value: f64) {
        let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let named = labels.iter().filter(|(label, _)| !label.is_empty());
        let labels: Vec<_> = named.map(|(label, text)| format!("{label}=\"{}\"", escape(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let _ = writeln!(self.text, "deskbell_{metric}{labels} {value}");
    }
}
