//! Which of the messages' files go along with a prompt.

use deskbell_sdk::{ErrorKind, File, Result, Role, internal};

use super::{Dialogue, Loaded};
use crate::models::PromptFile;
use crate::runtime::lasting;
use crate::runtime::media::true_type;
use crate::runtime::turn::stored_files;
use crate::store::{FileData, new_id};

/// Of older files than fit in these, the model is only told. Providers take about 30 MB in a request, as base64.
const MOST_FILES: usize = 20;
const MOST_FILE_BYTES: usize = 20_000_000;

impl Dialogue<'_> {
    pub(super) async fn load_files(&self) -> Result<Vec<Loaded>> {
        let is_taken = |media_type: &str| {
            [&self.model].into_iter().chain(&self.model.fallbacks).any(|model| model.takes(media_type))
        };
        let (mut loaded, mut files_left, mut bytes_left) =
            (Vec::with_capacity(self.given.len()), MOST_FILES, MOST_FILE_BYTES);
        let mut admit = |media_type: &str, size: usize| {
            let fits = is_taken(media_type) && files_left > 0 && size <= bytes_left;
            (files_left, bytes_left) =
                if fits { (files_left - 1, bytes_left - size) } else { (files_left, bytes_left) };
            fits
        };
        // A reply can say that a file was not read. Code would take made-up fields for the file's.
        let (is_for_code, mut is_unanswered) = (self.is_for_code(), true);
        for message in self.given.iter().rev() {
            // An older file must not fail every later call.
            is_unanswered &= message.role() == Role::User;
            let mut files = Vec::new();
            for FileData { id, name, media_type, size, transcript, .. } in stored_files(message) {
                let file = match size.filter(|size| admit(media_type, *size)) {
                    Some(_) => self.runtime.open_file(id, None).await?,
                    None => File::new(name, media_type, []),
                };
                let is_needed = is_for_code && is_unanswered && transcript.is_none();
                files.push(PromptFile::new(id.clone(), file, transcript.is_some(), is_needed));
            }
            for file in internal::attached_files(message) {
                let FileData { name, media_type, .. } = FileData::new(file.name(), file.media_type());
                let media_type = true_type(&media_type, file.bytes()).map_err(|why| {
                    lasting(ErrorKind::Invalid, format!("the file {name:?} is refused: {why}"))
                })?;
                let is_admitted = admit(&media_type, file.bytes().len());
                if is_for_code && !is_admitted {
                    let why = if is_taken(&media_type) {
                        "the files are too many or too large"
                    } else {
                        "it takes none of that type"
                    };
                    let cause = format!(
                        "the model `{}` cannot be given the file {name:?} ({media_type}): {why}",
                        self.model.id
                    );
                    return Err(lasting(ErrorKind::Model, cause));
                }
                let file = File::new(name, media_type, if is_admitted { file.bytes() } else { &[] });
                files.push(PromptFile::new(new_id("file"), file, false, is_for_code));
            }
            loaded.push(Loaded { message: message.clone(), files });
        }
        loaded.reverse();
        Ok(loaded)
    }
}
