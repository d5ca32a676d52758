use serde::Deserialize;

use super::Period;

/// The `[retention]` table: how long each kind of thing is kept after it last changed. With none, it is kept for good.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Retention {
    pub(crate) threads: Option<Period>,
    pub(crate) runs: Option<Period>,
    pub(crate) users: Option<Period>,
    pub(crate) audit: Option<Period>,
    pub(crate) usage: Option<Period>,
}
