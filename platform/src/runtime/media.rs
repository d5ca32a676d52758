//! Whether a file is what it claims to be.

use deskbell_sdk::{ErrorKind, File, Result};

use super::{Runtime, lasting, storage_error};

/// Each type that a model may be given, and its other names.
const TYPES: &[(&str, &[&str])] = &[
    ("image/jpeg", &["image/jpg", "image/pjpeg"]),
    ("image/png", &[]),
    ("image/gif", &[]),
    ("image/webp", &[]),
    ("application/pdf", &["application/x-pdf"]),
    ("audio/ogg", &["audio/opus"]),
    ("audio/wav", &["audio/x-wav", "audio/wave"]),
    ("audio/mpeg", &["audio/mp3"]),
    ("audio/mp4", &["audio/m4a", "audio/x-m4a"]),
    ("audio/webm", &[]),
    ("audio/flac", &["audio/x-flac"]),
];

fn sniff(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0xFF, 0xD8, 0xFF, ..] => "image/jpeg",
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [b'G', b'I', b'F', b'8', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'A', b'V', b'E', ..] => "audio/wav",
        [b'O', b'g', b'g', b'S', ..] => "audio/ogg",
        [b'I', b'D', b'3', ..] | [0xFF, 0xE0..=0xFD, ..] => "audio/mpeg",
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => "audio/mp4",
        [0x1A, 0x45, 0xDF, 0xA3, ..] => "audio/webm",
        [b'f', b'L', b'a', b'C', ..] => "audio/flac",
        // Readers allow some bytes before it.
        _ if bytes.windows(5).take(1024).any(|start| start == b"%PDF-") => "application/pdf",
        _ => return None,
    })
}

/// The type by its usual name, or why the file is refused. A type that no model is given is not checked.
pub(crate) fn true_type(claimed: &str, bytes: &[u8]) -> Result<String, String> {
    let known = TYPES
        .iter()
        .find(|(name, others)| *name == claimed || others.contains(&claimed))
        .map(|(name, _)| *name);
    match (known, sniff(bytes)) {
        (Some(known), found) if found != Some(known) => Err(format!("it claims to be {claimed}, and is not")),
        (Some(known), _) => Ok(known.into()),
        // Mail clients often name no type. A video starts as audio does.
        (None, Some(found)) if claimed == "application/octet-stream" && !found.starts_with("audio/") => {
            Ok(found.into())
        }
        (None, _) => Ok(claimed.into()),
    }
}

impl Runtime {
    /// With a `user_id`, only a file of that user's.
    pub(super) async fn open_file(&self, id: &str, user_id: Option<&str>) -> Result<File> {
        let read = || async {
            let mut connection = self.store.read().await?;
            match user_id {
                _ if id.contains('\0') => Ok(None),
                Some(user_id) if !connection.is_users_file(id, user_id).await? => Ok(None),
                _ => connection.file(id).await,
            }
        };
        let missing = || lasting(ErrorKind::Invalid, "this user has no such file");
        let (data, bytes) = self.outlast_outage(read).await.map_err(storage_error)?.ok_or_else(missing)?;
        let media_type = true_type(&data.media_type, &bytes)
            .map_err(|why| lasting(ErrorKind::Invalid, format!("the file is refused: {why}")))?;
        Ok(File::new(data.name, media_type, bytes))
    }
}
