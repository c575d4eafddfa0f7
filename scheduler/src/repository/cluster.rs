//! Reading the cluster state.

use std::cmp::Reverse;
use std::sync::Arc;

use super::Txn;
use crate::error::{Error, Result};
use crate::model::{Manifest, Node, RecordId, Settings, Space};
use crate::rules::ClusterState;
use crate::schedule::{Calendar, Calendars};
use crate::store::{Lock, Scan};

impl Txn<'_> {
    /// Brings this transaction's cluster state, and the shared one, up to date.
    pub async fn refresh_cluster(&mut self) -> Result<Arc<ClusterState>> {
        let known = self.repository.cluster();
        let record = self.get(&[RecordId::settings()], Lock::None).await?.pop();
        self.records.cluster = known.clone();
        if record.as_ref().map(|record| record.version) == known.version() {
            return Ok(known);
        }
        if let Some(why) = record.as_ref().and_then(|record| record.body.fault()) {
            return Err(Error::UnreadableSettings(why.into()));
        }
        let settings = record.as_ref().and_then(|record| record.body.get::<Settings>());
        let settings = settings.cloned().unwrap_or_default();

        let all = self.nodes().await?;
        let mut manifests = known.manifests.clone();
        manifests.retain(|id, _| all.iter().any(|node| node.manifest == *id));
        for node in &all {
            if !manifests.contains_key(&node.manifest) {
                let found = self.get(&[RecordId::manifest(node.manifest)], Lock::None).await?.pop();
                let manifest = found.and_then(|record| record.body.get::<Manifest>().cloned());
                manifests.extend(manifest.map(|manifest| (node.manifest, Arc::new(manifest))));
            }
        }
        let (mut nodes, mut departed): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|node| node.gone.is_none());
        nodes.sort_by_key(|node| Reverse(node.rank));
        departed.sort_by_key(|node| Reverse(node.left_at));
        let calendars = match settings.calendars_epoch == known.settings.calendars_epoch {
            true => known.calendars.clone(),
            false => Arc::new(self.calendars().await?),
        };

        let cluster =
            Arc::new(ClusterState { record, settings, calendars, nodes, departed, manifests });
        self.repository.share_cluster(&cluster, &known);
        self.records.cluster = cluster.clone();
        Ok(cluster)
    }

    /// Every node that is on record, also those that are gone.
    pub async fn nodes(&mut self) -> Result<Vec<Node>> {
        let records = self.scan_all(Scan::of(Space::NODE)).await?;
        Ok(records.iter().filter_map(|record| record.body.get::<Node>().cloned()).collect())
    }

    /// One that cannot be read is left out, which holds back only the triggers that follow it.
    async fn calendars(&mut self) -> Result<Calendars> {
        let mut calendars = Calendars::default();
        for record in self.scan_all(Scan::of(Space::CALENDAR)).await? {
            match record.body.get::<Calendar>() {
                Some(calendar) => _ = calendars.insert(record.id.key, calendar.clone()),
                None => {
                    let (calendar, why) = (&*record.id.key, record.body.fault());
                    tracing::error!(calendar, why, "a calendar cannot be read");
                }
            }
        }
        Ok(calendars)
    }
}
