//! Which schema holds the store.
//!
//! PostgreSQL creates a table in the first usable schema of `search_path`, but finds one in any of
//! them. So the store must be in the first, or one client would use what another would create anew.

use crate::fault::{Fault, Outcome};

/// What a session says of its schemas.
#[derive(Debug)]
pub(super) struct SearchPath {
    /// The setting as it was written.
    pub(super) setting: String,
    /// Those of its schemas that exist and that the user may use, in order.
    pub(super) usable: Vec<String>,
    /// Every schema of the database that holds a store.
    pub(super) stores: Vec<String>,
}

impl SearchPath {
    /// Refuses a path by which the wrong store could be used, or a second be created unasked.
    pub(super) fn check(&self) -> Outcome<()> {
        let Self { setting, usable, stores } = self;
        let set = |schema: &str| format!("`options=-csearch_path%3D{schema}`");
        let (wanted, first) = (first_name(setting), usable.first());
        // The default path starts with the user's own schema, which need not exist.
        let is_chosen = wanted != "$user";
        let Some(first) = first.filter(|first| !is_chosen || **first == wanted) else {
            return Err(Fault::Refused(format!(
                "the schema that `search_path` ({setting}) starts with does not exist, or this \
                 user lacks USAGE on it"
            )));
        };
        let mut rivals = stores.iter().filter(|store| !is_chosen || usable.contains(store));
        match rivals.next() {
            Some(other) if !stores.contains(first) => Err(Fault::Refused(format!(
                "`search_path` ({setting}) leads to the schema {first}, but there is a store in \
                 the schema {other}; to use that one, add {} to the URL, or to keep a second \
                 beside it, {}",
                set(other),
                set(first),
            ))),
            _ => Ok(()),
        }
    }
}

/// The first of a list of identifiers.
fn first_name(list: &str) -> String {
    let Some(quoted) = list.trim_start().strip_prefix('"') else {
        return list.split(',').next().unwrap_or_default().trim().to_ascii_lowercase();
    };
    // A doubled quote stands for one, and no name holds a NUL.
    quoted.replace("\"\"", "\0").split('"').next().unwrap_or_default().replace('\0', "\"")
}

#[cfg(test)]
mod tests {
    use super::first_name;

    #[test]
    fn names_are_read_as_the_server_reads_them() {
        assert_eq!(first_name(r#""$user", public"#), "$user");
        assert_eq!(first_name(" Jobs ,public"), "jobs");
        assert_eq!(first_name(r#""A,""b""",public"#), r#"A,"b""#);
    }
}
