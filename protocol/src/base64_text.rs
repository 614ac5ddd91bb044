//! Writes bytes in JSON as base64, for `#[serde(with = "base64_text")]`.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    let decoded = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
    decoded.map(Bytes::from).map_err(|error| Error::custom(format!("it is not base64: {error}")))
}
