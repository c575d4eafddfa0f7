//! Moving schedules between stores.

use std::io::Write;
use std::path::{Path, PathBuf};

use campanile::inspect::{Export, ImportOptions, Imported};
use campanile_store_sql::SqlStore;

use crate::error::{Error, Result};
use crate::operate::confirm::Consent;
use crate::operate::session::Session;
use crate::operate::view::count;
use crate::operate::{input, progress};
use crate::store::StoreArgs;
use crate::terminal::abridged;

const LARGEST_FILE_MIB: u64 = 1024;

pub(crate) async fn export(cx: &mut Session) -> Result {
    let spinner = progress::spinner("Exporting");
    let export = cx.client.export().await?;
    drop(spinner);
    cx.write_json(&export)?;
    match &export.unreadable[..] {
        [] => Ok(()),
        [first, ..] => Err(Error::failed(format!(
            "the export leaves out {} that cannot be read, such as {first:?}",
            count(export.unreadable.len(), "record")
        ))),
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    campanile export | campanile import - --store postgres://db/app")]
pub(crate) struct Import {
    /// What `campanile export` printed (- for standard input)
    file: PathBuf,

    /// Replace what is stored differently under the same key, instead of refusing
    #[arg(long)]
    replace: bool,

    /// Only say what would be done
    #[arg(long, alias = "dry-run")]
    preview: bool,

    #[command(flatten)]
    consent: Consent,
}

impl Import {
    pub(crate) async fn execute(self, args: &StoreArgs, json: bool) -> Result {
        // Read first, so that a bad file leaves no new store behind.
        let export = read_export(&self.file)?;
        let url = args.sql_url()?;
        let store =
            if self.preview { SqlStore::open(url).await? } else { SqlStore::connect(url).await? };
        let mut cx = Session::on(store, args, json).await?;

        if self.replace && !self.preview && !self.consent.is_given() {
            let replaced = self.import(&cx, &export, true).await?.replaced;
            if replaced > 0 {
                let change = format!("replace {}.", count(replaced, "stored definition"));
                self.consent.ask(&change, [], 0)?;
            }
        }
        let done = self.import(&cx, &export, self.preview).await?;
        let Imported { added, replaced, unchanged, pauses, left_to_nodes, .. } = &done;
        let lead = if self.preview { "A preview, with nothing stored" } else { "Imported" };
        let pauses = count(*pauses, "pause");
        let counts = format!("{added} added, {replaced} replaced, {unchanged} unchanged, {pauses}");
        cx.report(&done, format!("{lead}: {counts}."))?;
        if let [first, ..] = &left_to_nodes[..] {
            let left = count(left_to_nodes.len(), "key");
            cx.hint(format!(
                "Left to the live nodes that declare them: {left}, such as {first:?}."
            ))?;
        }
        Ok(cx.out.flush()?)
    }

    async fn import(&self, cx: &Session, export: &Export, preview: bool) -> Result<Imported> {
        let _spinner = progress::spinner(if preview { "Comparing" } else { "Importing" });
        let options = ImportOptions::default().replace(self.replace).preview(preview);
        Ok(cx.client.import(export, &options).await?)
    }
}

/// Parses as it reads, so that what is no export is refused at its first wrong byte.
fn read_export(file: &Path) -> Result<Export> {
    let reader = input::open(file, LARGEST_FILE_MIB).map_err(|why| input::unreadable(file, why))?;
    serde_json::from_reader(reader).map_err(|why| match why.is_io() {
        true => input::unreadable(file, std::io::Error::from(why)),
        false => Error::invalid(abridged(format!("{} is no export: {why}", input::name(file)))),
    })
}
