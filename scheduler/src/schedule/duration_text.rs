//! For `#[serde(with = "duration_text")]`: a [`Duration`] as text such as `"1h30m"`.

use std::time::Duration;

use serde::{Deserializer, Serializer};

use super::{format_duration, parse_duration, text};

/// Writes the duration with [`format_duration`].
pub fn serialize<S: Serializer>(duration: &Duration, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&format_duration(*duration))
}

/// Reads the duration with [`parse_duration`].
pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    text::deserialize(from, "a duration like \"90s\" or \"1h30m\"", parse_duration)
}

/// The same for an `Option<Duration>`. Add `#[serde(default)]` if the field may be absent.
pub mod option {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(transparent)]
    struct Text(#[serde(with = "super")] Duration);

    /// Writes the duration, if any, as text.
    pub fn serialize<S: Serializer>(duration: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        duration.map(Text).serialize(to)
    }

    /// Reads the duration, if any, from text.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        Ok(Option::<Text>::deserialize(from)?.map(|text| text.0))
    }
}
