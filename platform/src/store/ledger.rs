//! What a store has sent to its database, for the tests that guard its costs. In any other build it keeps nothing.

#[cfg(not(test))]
#[derive(Clone, Default)]
pub(crate) struct Ledger {}

#[cfg(not(test))]
impl Ledger {
    pub(super) fn note_statement(&self, _: &str, _: &[super::connection::Arg<'_>]) {}

    pub(super) fn note_trip(&self) {}
}

#[cfg(test)]
pub(crate) use kept::Ledger;

#[cfg(test)]
mod kept {
    use std::sync::{Arc, Mutex};

    use super::super::batch::Value;
    use super::super::connection::Arg;

    #[derive(Clone, Default)]
    pub(crate) struct Ledger(Arc<Mutex<Page>>);

    #[derive(Default)]
    pub(in crate::store) struct Page {
        pub(in crate::store) statements: Vec<(String, Vec<Value>)>,
        pub(in crate::store) trips: usize,
    }

    impl Ledger {
        pub(in crate::store) fn note_statement(&self, sql: &str, args: &[Arg<'_>]) {
            self.0.lock().unwrap().statements.push((sql.to_owned(), args.iter().map(Value::from).collect()));
        }

        pub(in crate::store) fn note_trip(&self) {
            self.0.lock().unwrap().trips += 1;
        }

        /// All since it was last turned.
        pub(in crate::store) fn turn_page(&self) -> Page {
            std::mem::take(&mut self.0.lock().unwrap())
        }
    }
}
