use crate::model::Json;

/// A job that another program has asked for, as it was written. The store checks none of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InboxRow {
    /// Grows with each row, and is never used twice.
    pub id: i64,
    /// The name and the text of each column that is not null. `created_at` says when it was written.
    pub columns: Vec<(&'static str, Vec<u8>)>,
}

impl InboxRow {
    /// A longer value is refused, so a store may cut it off anywhere past this many bytes.
    pub const LONGEST_VALUE: usize = Json::LIMIT;

    pub(crate) fn column(&self, name: &str) -> Option<&[u8]> {
        self.columns.iter().find(|(known, _)| *known == name).map(|(_, text)| &**text)
    }

    pub(crate) fn size(&self) -> usize {
        self.columns.iter().map(|(_, text)| text.len()).sum()
    }
}
