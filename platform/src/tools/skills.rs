//! Skills in the Agent Skills format. They are read whole at start, so no request of a model's ever touches the disk.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use deskbell_sdk::Result;
use deskbell_sdk::internal::{SkillSource, ToolDefinition};
use serde::Deserialize;
use serde_json::json;
use yaml_rust2::YamlLoader;
use yaml_rust2::scanner::{Scanner, TokenType};

use super::untyped_tool;

pub(crate) const SKILL_TOOLS: [&str; 2] = ["load_skill", "read_skill_file"];

const MANIFEST: &str = "SKILL.md";
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 1024;
const LARGEST_FRONT_MATTER: usize = 16_000;
const LARGEST_FILE: u64 = 200_000;
const MOST_FILES: usize = 200;

struct Skill {
    name: String,
    description: String,
    body: String,
    /// By path. One that is not text, or is too large, has none.
    files: BTreeMap<String, Option<String>>,
}

#[derive(Deserialize)]
struct Request {
    skill: String,
    #[serde(default)]
    path: String,
}

/// An error names the file.
pub(crate) fn skill_tools(sources: &[SkillSource]) -> Result<Vec<ToolDefinition>, String> {
    let mut skills = BTreeMap::new();
    for source in sources {
        for (place, skill) in read(source)? {
            if let Some(twin) = skills.insert(skill.name.clone(), skill) {
                return Err(format!("{place}: another skill is called `{}` too", twin.name));
            }
        }
    }
    if skills.is_empty() {
        return Ok(Vec::new());
    }
    let has_files = skills.values().any(|skill| !skill.files.is_empty());
    let list: String =
        skills.values().map(|skill| format!("\n- {}: {}", skill.name, skill.description)).collect();
    let (name, skills) =
        (json!({ "type": "string", "enum": skills.keys().collect::<Vec<_>>() }), Arc::new(skills));
    let tool = |tool_name,
                description: &str,
                properties: serde_json::Value,
                answer: fn(&Skill, &str) -> Result<String>| {
        let required: Vec<_> =
            properties.as_object().into_iter().flat_map(|properties| properties.keys()).collect();
        let (parameters, skills) =
            (json!({ "type": "object", "properties": properties, "required": required }), skills.clone());
        untyped_tool(tool_name, description, parameters, async move |_, arguments| {
            let Request { skill, path } = serde_json::from_str(&arguments)?;
            answer(skills.get(&skill).ok_or("there is no such skill")?, &path)
        })
    };
    let load = format!(
        "Load a skill's instructions, before you answer anything that it covers. The skills are:{list}"
    );
    let load = tool(SKILL_TOOLS[0], &load, json!({ "skill": name }), |skill, _| Ok(skill.instructions()));
    let read = tool(
        SKILL_TOOLS[1],
        "Read a file that a loaded skill names.",
        json!({ "skill": name, "path": { "type": "string" } }),
        Skill::file,
    );
    Ok([load].into_iter().chain(has_files.then_some(read)).collect())
}

impl Skill {
    fn instructions(&self) -> String {
        match self.paths().as_str() {
            "" => self.body.clone(),
            paths => format!("{}\n\nIts files, which can be read and not run: {paths}", self.body),
        }
    }

    fn file(&self, path: &str) -> Result<String> {
        match self.files.get(path.trim_start_matches("./")) {
            Some(Some(text)) => Ok(text.clone()),
            Some(None) => Err(format!("that file is not text, or is over {LARGEST_FILE} bytes").into()),
            None => Err(format!("the skill has no such file; its files are: {}", self.paths()).into()),
        }
    }

    fn paths(&self) -> String {
        self.files.keys().cloned().collect::<Vec<_>>().join(", ")
    }

    fn parse(mut files: BTreeMap<String, Option<String>>, folder_name: Option<&str>) -> Result<Self, String> {
        let text = files
            .remove(MANIFEST)
            .ok_or("it is missing")?
            .ok_or(format!("it must be UTF-8 text of up to {LARGEST_FILE} bytes"))?;
        let mut lines = text.lines().skip_while(|line| line.trim().is_empty());
        let is_fence = |line: &str| line.trim_end() == "---";
        let front = lines.next().filter(|line| is_fence(line)).and_then(|_| lines.clone().position(is_fence));
        let front = front.ok_or("it must start with YAML front matter between two lines of `---`")?;
        let front = lines.by_ref().take(front).collect::<Vec<_>>().join("\n");
        if front.len() > LARGEST_FRONT_MATTER {
            return Err(format!("its front matter is over {LARGEST_FRONT_MATTER} bytes"));
        }
        // With an empty line for the fence, so that an error's line is the file's.
        let front = format!("\n{front}");
        if Scanner::new(front.chars()).any(|token| matches!(token.1, TokenType::Alias(_))) {
            // A few lines of them can unfold into gigabytes.
            return Err(
                "its front matter has a YAML alias; put a value that starts with `*` in quotes".into()
            );
        }
        let hint = if front.contains('\u{A0}') { "; it has a no-break space: use a plain one" } else { "" };
        let front = YamlLoader::load_from_str(&front)
            .map_err(|error| format!("its front matter is not YAML: {error}{hint}"))?;
        let field = |key: &str| {
            front
                .first()
                .and_then(|front| front[key].as_str())
                .map(str::trim)
                .ok_or(format!("it needs a `{key}` that is text{hint}"))
        };
        let (name, description) = (field("name")?, field("description")?);
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        };
        if name.len() > LONGEST_NAME || !name.split('-').all(is_word) {
            return Err(format!(
                "its `name` must be up to {LONGEST_NAME} lowercase letters and digits, with single hyphens between them"
            ));
        }
        if let Some(folder_name) = folder_name.filter(|folder_name| *folder_name != name) {
            return Err(format!("its `name` is `{name}`, and must be its folder's, `{folder_name}`"));
        }
        if !(1..=LONGEST_DESCRIPTION).contains(&description.chars().count()) {
            return Err(format!("its `description` must be 1 to {LONGEST_DESCRIPTION} characters"));
        }
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        Ok(Self {
            name: name.to_owned(),
            description,
            body: lines.skip(1).collect::<Vec<_>>().join("\n").trim().to_owned(),
            files,
        })
    }
}

/// Each skill with the place of its manifest.
fn read(source: &SkillSource) -> Result<Vec<(String, Skill)>, String> {
    let parse = |place: String, files, folder_name: Option<&str>| match Skill::parse(files, folder_name) {
        Ok(skill) => Ok((place, skill)),
        Err(cause) => Err(format!("{place}: {cause}")),
    };
    let folder = match source {
        SkillSource::Files(files) => {
            let readable = |text: &str| (text.len() as u64 <= LARGEST_FILE).then(|| plain_text(text));
            let files = files.iter().map(|(path, text)| (path.clone(), readable(text))).collect();
            return Ok(vec![parse(format!("the {MANIFEST} of `Skill::files`"), files, None)?]);
        }
        SkillSource::Folder(folder) => folder,
    };
    let mut folders = if folder.join(MANIFEST).exists() { vec![folder.clone()] } else { entries(folder)? };
    folders.retain(|folder| folder.is_dir());
    if folders.is_empty() {
        return Err(format!("{}: there is no {MANIFEST} in it, and no folder of a skill", folder.display()));
    }
    let skill = |folder: &std::path::PathBuf| {
        let (root, mut files) = (
            folder.canonicalize().map_err(|error| format!("{}: {error}", folder.display()))?,
            BTreeMap::new(),
        );
        read_files(&root, &root, &mut files)?;
        let name = folder.file_name().or(root.file_name()).map(|name| name.to_string_lossy());
        parse(folder.join(MANIFEST).display().to_string(), files, name.as_deref())
    };
    folders.iter().map(skill).collect()
}

fn read_files(
    root: &Path,
    folder: &Path,
    files: &mut BTreeMap<String, Option<String>>,
) -> Result<(), String> {
    for path in entries(folder)? {
        let unreadable = |error: std::io::Error| format!("{}: {error}", path.display());
        if !path.canonicalize().map_err(unreadable)?.starts_with(root) {
            return Err(format!("{}: this link leads out of the skill's folder", path.display()));
        }
        if path.is_dir() && !path.is_symlink() {
            read_files(root, &path, files)?;
        } else if path.is_file() {
            let is_small = path.metadata().map_err(unreadable)?.len() <= LARGEST_FILE;
            let bytes = is_small.then(|| std::fs::read(&path)).transpose().map_err(unreadable)?;
            let name = path
                .strip_prefix(root)
                .unwrap_or(&path)
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/");
            files.insert(
                name,
                bytes
                    .and_then(|bytes| String::from_utf8(bytes).ok())
                    .filter(|text| !text.contains('\0'))
                    .map(|text| plain_text(&text)),
            );
        }
        if files.len() > MOST_FILES {
            return Err(format!("{}: a skill has at most {MOST_FILES} files", root.display()));
        }
    }
    Ok(())
}

/// In order, without hidden ones such as `.git` and `.env`.
fn entries(folder: &Path) -> Result<Vec<std::path::PathBuf>, String> {
    let listing = std::fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let listing = listing.map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut paths: Vec<_> = listing
        .iter()
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    Ok(paths)
}

/// The same however an editor saved it.
fn plain_text(text: &str) -> String {
    text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n")
}
