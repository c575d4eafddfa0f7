use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::finite;

/// A JSON value kept as the text it came as, so that no number or key order changes in storage.
#[derive(Clone, Debug)]
pub struct Json(Arc<RawValue>);

impl Json {
    /// The most bytes that arguments, a result or carried state may have.
    pub const LIMIT: usize = 256 * 1024;

    /// Encodes a value. `null` gives `None`.
    pub(crate) fn encode(value: &(impl Serialize + ?Sized)) -> Result<Option<Self>, String> {
        // Most handlers return `()`, which is not worth an allocation.
        if size_of_val(value) == 0 && serde_json::to_value(value).is_ok_and(|json| json.is_null()) {
            return Ok(None);
        }
        let raw = serde_json::value::to_raw_value(value)
            .map_err(|error| format!("cannot be written as JSON: {error}"))?;
        // `serde_json` writes such a float as `null`, so only a text with one needs the second pass.
        if raw.get().contains("null") {
            finite::check(value).map_err(|error| format!("cannot be written as JSON: {error}"))?;
        }
        match raw.get().len() {
            size if size > Self::LIMIT => {
                Err(format!("take {size} bytes as JSON, and the limit is {}", Self::LIMIT))
            }
            _ => Ok((raw.get() != "null").then(|| Self(raw.into()))),
        }
    }

    /// Decodes a value, with an error that names the field at fault. `None` stands for `null`.
    pub(crate) fn decode<'a, T: Deserialize<'a>>(json: Option<&'a Self>) -> Result<T, String> {
        let text = json.map_or("null", Self::text);
        // Tracking the path is slow, so only a failure pays for it.
        serde_json::from_str(text).or_else(|_| {
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
                .map_err(|error| error.to_string())
        })
    }

    /// `top` laid over `base`: field by field if both are objects, otherwise in its place.
    pub(crate) fn overlay(base: Option<&Self>, top: Option<&Self>) -> Option<Self> {
        fn fields(json: &Json) -> Option<BTreeMap<String, &RawValue>> {
            serde_json::from_str(json.text()).ok()
        }
        let merged = base.zip(top).and_then(|(base, top)| {
            let mut merged = fields(base)?;
            merged.extend(fields(top)?);
            serde_json::value::to_raw_value(&merged).ok()
        });
        merged.map(|raw| Self(raw.into())).or_else(|| top.or(base).cloned())
    }

    /// The JSON text.
    pub fn text(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Json {}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            self.0.serialize(serializer)
        } else {
            serializer.serialize_str(self.text())
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = if deserializer.is_human_readable() {
            Box::<RawValue>::deserialize(deserializer)?
        } else {
            RawValue::from_string(String::deserialize(deserializer)?).map_err(D::Error::custom)?
        };
        Ok(Self(raw.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip<T: Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
        Json::decode(Json::encode(value).unwrap().as_ref()).unwrap()
    }

    #[test]
    fn every_finite_float_comes_back_bit_for_bit() {
        let mut rng = fastrand::Rng::with_seed(1);
        let random = std::iter::repeat_with(|| f64::from_bits(rng.u64(..))).take(10_000);
        for float in random.chain([-0.0, f64::MAX, 5e-324]).filter(|it| it.is_finite()) {
            assert_eq!(round_trip(&float).to_bits(), float.to_bits(), "{float:e}");
            let narrow = f32::from_bits(float.to_bits() as u32);
            assert!(!narrow.is_finite() || round_trip(&narrow).to_bits() == narrow.to_bits());
        }
    }

    #[test]
    fn a_float_that_json_lacks_is_refused_rather_than_stored_as_null() {
        let nested = BTreeMap::from([("rates", vec![(1, None), (2, Some(f32::INFINITY))])]);
        assert!(Json::encode(&nested).unwrap_err().contains("inf"));
        assert!(Json::encode(&f64::NAN).unwrap_err().contains("NaN"));
        assert_eq!(round_trip(&(None::<f64>, u128::MAX, 0.5)), (None, u128::MAX, 0.5));
    }
}
