use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A stored file of a thread, which [`Step::open`](crate::Step::open) reads. It is small enough to hand to a run.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Attachment {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) media_type: String,
}

impl Attachment {
    /// Its id, as `/v1/files/{id}` takes it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What its sender called it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type, such as `image/jpeg`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }
}

/// An image or a document, to attach to a [reply](crate::Reply::attach), to what a run [says](crate::Say::attach) or
/// to a [message](crate::Message::attach) for a model. A step can return one.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct File {
    name: String,
    media_type: String,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    #[schemars(with = "String", description = "In base64.")]
    bytes: Arc<[u8]>,
}

impl File {
    /// A file such as `File::new("map.png", "image/png", bytes)`, of up to `limits.file_bytes`.
    pub fn new(name: impl Into<String>, media_type: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), media_type: media_type.into(), bytes: bytes.into().into() }
    }

    /// A label for people. It is never used as a path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type, such as `application/pdf`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// Its content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "File({:?}, {}, {} bytes)", self.name, self.media_type, self.bytes.len())
    }
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Arc<[u8]>, D::Error> {
    STANDARD.decode(String::deserialize(deserializer)?).map(Arc::from).map_err(serde::de::Error::custom)
}
