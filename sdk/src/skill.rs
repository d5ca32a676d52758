use std::path::PathBuf;

use crate::internal::SkillSource;

/// Instructions that a model loads when it needs them, in the [Agent Skills](https://agentskills.io) format. See
/// [`Agent::skills`](crate::Agent::skills).
///
/// A skill is read and checked once, at start. Nothing in it is ever executed.
#[derive(Clone, Debug)]
pub struct Skill(pub(crate) SkillSource);

impl Skill {
    /// The folder that has a `SKILL.md`, or a folder of such folders.
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self(SkillSource::Folder(path.into()))
    }

    /// A skill that is part of the program: each file's path within the skill, and its text, as from `include_str!`.
    pub fn files<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self(SkillSource::Files(
            files.into_iter().map(|(path, text)| (path.to_owned(), text.to_owned())).collect(),
        ))
    }
}
