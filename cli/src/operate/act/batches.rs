//! Opening, closing, cancelling and retrying batches.

use campanile::Batch;
use campanile::inspect::BatchInfo;
use serde_json::json;

use crate::error::Result;
use crate::operate::confirm::Consent;
use crate::operate::input::AfterArgs;
use crate::operate::progress;
use crate::operate::session::Session;
use crate::operate::view::count;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    campanile batches open invoices-2027-03\n  \
    campanile enqueue invoice --from tenants.jsonl --batch invoices-2027-03\n  \
    campanile enqueue summary --after-batch invoices-2027-03\n  \
    campanile batches close invoices-2027-03")]
pub(crate) struct Open {
    /// Its name, which is taken until a week after it has succeeded or been cancelled
    name: String,

    /// Make it a member of this batch
    #[arg(long, value_name = "NAME")]
    part_of: Option<String>,

    #[command(flatten)]
    after: AfterArgs,
}

impl Open {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let batch = self.part_of.iter().fold(Batch::new(&self.name).open(), Batch::part_of);
        let stored = cx.client.enqueue_batch(self.after.hold_batch(batch)).await?;
        let name = &stored.name;
        cx.report(&stored, format!("Opened batch {name:?}. It cannot end until it is closed."))
    }
}

pub(crate) async fn close(cx: &mut Session, name: &str) -> Result {
    let closed = cx.client.close_batch(name).await?;
    let sentence = match closed {
        true => format!("Closed batch {name:?}. It ends when no member waits or runs."),
        false => format!("Nothing changed: batch {name:?} was not open."),
    };
    cx.report(json!({ "batch": name, "closed": closed }), sentence)
}

pub(crate) async fn cancel(cx: &mut Session, name: &str, consent: Consent) -> Result {
    let BatchInfo { waiting, running, .. } = cx.client.batch(name).await?;
    let members = format!("{waiting} waiting and {running} running");
    let change = format!("cancel batch {name:?}, what follows its success, and its members:");
    consent.ask(&change, [members], 1)?;
    let spinner = progress::spinner("Cancelling");
    let cancelled = cx.client.cancel_batch(name).await?;
    drop(spinner);
    let sentence = match cancelled {
        true => format!("Cancelled batch {name:?}."),
        false => format!("Nothing changed: batch {name:?} has succeeded or been cancelled."),
    };
    cx.report(json!({ "batch": name, "cancelled": cancelled }), sentence)
}

pub(crate) async fn retry(cx: &mut Session, name: &str) -> Result {
    let retried = cx.client.retry_batch(name).await?;
    let sentence = format!("Retried {} of batch {name:?}.", count(retried, "dead letter"));
    cx.report(json!({ "batch": name, "retried": retried }), sentence)
}
