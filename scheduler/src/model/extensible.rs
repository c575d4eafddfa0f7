//! Stored structs to which a release can add fields while the release before runs beside it.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

/// Starts the stored name of a field that a release must understand to use the record at all.
const MUST_UNDERSTAND: char = '!';

/// The fields that a later release stored. They are written back as they came.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Unknown(Option<Box<Map<String, Value>>>);

impl Unknown {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

impl Serialize for Unknown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().flat_map(|fields| fields.iter()))
    }
}

impl<'de> Deserialize<'de> for Unknown {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = Map::deserialize(deserializer)?;
        match fields.keys().find_map(|name| name.strip_prefix(MUST_UNDERSTAND)) {
            Some(name) => Err(D::Error::custom(format_args!(
                "it needs a later release, which knows the field `{name}`"
            ))),
            None => Ok(Self((!fields.is_empty()).then(|| Box::new(fields)))),
        }
    }
}

/// Defines a struct that is stored in binary, and may be stored in JSON too.
///
/// In binary, the struct's own fields go by position, so that list is fixed once it is released.
/// The `added` ones follow as one JSON object, which leaves out those at their default and is a
/// single byte if all are. In JSON, both sorts are fields of one object.
macro_rules! extensible {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident {
            $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty,)*
        }
        added {
            $($(#[$added_meta:meta])* $added_vis:vis $added:ident: $added_type:ty,)*
        }
    ) => {
        // With `remote`, the derives make the plain functions that the traits below use for JSON.
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(remote = "Self")]
        $(#[$meta])*
        $vis struct $name {
            $($(#[$field_meta])* $field_vis $field: $type,)*
            $(
                $(#[$added_meta])*
                #[serde(default, skip_serializing_if = "crate::model::is_default")]
                $added_vis $added: $added_type,
            )*
            #[serde(flatten)]
            pub unknown: crate::model::extensible::Unknown,
        }

        const _: () = {
            use serde::{Deserialize, Deserializer, Serialize, Serializer};

            use crate::model::extensible::Unknown;

            #[derive(Default, Serialize, Deserialize)]
            struct Added {
                $(
                    $(#[$added_meta])*
                    #[serde(default, skip_serializing_if = "crate::model::is_default")]
                    $added: $added_type,
                )*
                #[serde(flatten)]
                unknown: Unknown,
            }

            impl $name {
                /// Makes one whose added fields are at their defaults.
                #[allow(dead_code, clippy::too_many_arguments)]
                pub fn of($($field: $type),*) -> Self {
                    Self { $($field,)* $($added: Default::default(),)* unknown: Unknown::default() }
                }
            }

            impl Serialize for $name {
                fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                    if to.is_human_readable() {
                        return Self::serialize(self, to);
                    }
                    let mut added = String::new();
                    if !self.unknown.is_empty() $(|| !crate::model::is_default(&self.$added))* {
                        let fields = Added {
                            $($added: Clone::clone(&self.$added),)*
                            unknown: self.unknown.clone(),
                        };
                        added = serde_json::to_string(&fields).map_err(serde::ser::Error::custom)?;
                    }
                    ($(&self.$field,)* added).serialize(to)
                }
            }

            impl<'de> Deserialize<'de> for $name {
                fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                    if from.is_human_readable() {
                        return Self::deserialize(from);
                    }
                    let ($($field,)* added) = <($($type,)* &str)>::deserialize(from)?;
                    let Added { $($added,)* unknown } = match added {
                        "" => Added::default(),
                        text => serde_json::from_str(text).map_err(serde::de::Error::custom)?,
                    };
                    Ok(Self { $($field,)* $($added,)* unknown })
                }
            }
        };
    };
}
pub(crate) use extensible;

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    use serde::Serialize;
    use serde::de::DeserializeOwned;

    extensible! {
        #[derive(Debug, PartialEq)]
        struct Earlier {
            count: u32,
        }
        added {}
    }

    extensible! {
        #[derive(Debug, PartialEq)]
        struct Later {
            count: u32,
        }
        added {
            notes: Vec<String>,
            #[serde(rename = "!held")]
            held: bool,
        }
    }

    fn via_binary<T: DeserializeOwned>(value: &impl Serialize) -> Option<T> {
        postcard::from_bytes(&postcard::to_allocvec(value).unwrap()).ok()
    }

    fn via_json<T: DeserializeOwned>(value: &impl Serialize) -> Option<T> {
        serde_json::from_str(&serde_json::to_string(value).unwrap()).ok()
    }

    #[test]
    fn a_field_survives_a_rewrite_by_a_release_that_does_not_know_it() {
        let later = |count| Later { notes: vec!["kept".into()], ..Later::of(count) };
        for read in [via_binary::<Earlier>(&later(1)), via_json(&later(1))] {
            let rewritten = Earlier { count: 2, ..read.unwrap() };
            assert_eq!(via_binary(&rewritten), Some(later(2)));
            assert_eq!(via_json(&rewritten), Some(later(2)));
        }
    }

    #[test]
    fn fields_at_their_defaults_cost_one_byte_together() {
        assert_eq!(postcard::to_allocvec(&Later::of(7)).unwrap(), [7, 0]);
        assert_eq!(via_binary(&Earlier::of(7)), Some(Later::of(7)));
        assert_eq!(via_json(&Later::of(7)), Some(Earlier::of(7)));
    }

    #[test]
    fn a_field_that_must_be_understood_is_refused_by_a_release_that_does_not() {
        let held = Later { held: true, ..Later::of(1) };
        assert_eq!(via_binary::<Earlier>(&held), None);
        assert_eq!(via_json::<Earlier>(&held), None);
        assert_eq!(via_binary(&held), Some(held));
    }
}
