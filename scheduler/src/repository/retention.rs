//! A retention for history whose own is not known.

use jiff::Timestamp;

use crate::model::{Moment, Retention};
use crate::rules::trim;
use crate::store::{PageQuery, StoreResult, Transaction};

/// One that keeps the history that is there, unless the default does.
pub(crate) async fn keeping_all(reader: &mut dyn Transaction) -> StoreResult<Option<Retention>> {
    // Pages that trimming has held back are the last runs of jobs, which any retention keeps.
    let never_held = Timestamp::UNIX_EPOCH;
    let mut ends = Vec::new();
    for end in [PageQuery::oldest(1), PageQuery::newest(1)] {
        ends.extend(reader.pages(&PageQuery { released_by: Some(never_held), ..end }).await?);
    }
    let [oldest, newest] = &ends[..] else { return Ok(None) };
    let span = Moment::from(newest.id.at).since(oldest.id.at.into());
    let retention = trim::keeping(span, reader.history_len(never_held).await?);
    Ok(Some(retention).filter(|retention| *retention != Retention::default()))
}
