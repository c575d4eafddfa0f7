//! What a run wrote, or is writing.

use std::io::Write;
use std::time::Duration;

use campanile::{Outcome, RunId};

use super::runs;
use crate::error::{Error, Result};
use crate::operate::session::Session;
use crate::terminal::safe_lines;

/// How often a run that is being watched is asked about.
pub(crate) const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub(crate) struct OutputArgs {
    /// A run's id, or a job's key for its latest run
    run: String,

    /// Go on until the run ends, and fail if it did not succeed
    #[arg(long, short)]
    follow: bool,
}

impl OutputArgs {
    pub(crate) async fn execute(self, cx: &mut Session) -> Result {
        let id = runs::find(cx, &self.run).await?.run.id;
        if self.follow {
            return follow(cx, &id).await;
        }
        let mut output = cx.client.run_output(&id, 0).await?;
        while output.more {
            let mut next = cx.client.run_output(&id, output.offset).await?;
            match cx.json {
                true => next.text.insert_str(0, &output.text),
                false => print(cx, &output.text)?,
            }
            output = next;
        }
        match (cx.json, output.offset) {
            (true, _) => cx.write_json(output),
            (false, 0) => cx.hint(format!("Run {id} has no output.")),
            (false, _) => print(cx, &output.text),
        }
    }
}

/// Prints output as it comes. With `--json`, prints the whole run once it has ended.
pub(crate) async fn follow(cx: &mut Session, id: &RunId) -> Result {
    let mut offset = 0;
    loop {
        let output = cx.client.run_output(id, offset).await?;
        if !cx.json {
            print(cx, &output.text)?;
        }
        offset = output.offset;
        match output.outcome {
            _ if output.more => {}
            Outcome::Running => tokio::time::sleep(POLL).await,
            _ => break,
        }
    }
    let ended = cx.client.run(id).await?;
    if cx.json {
        cx.write_json(&ended)?;
    }
    let why = ended.run.error.map(|error| format!(": {error}")).unwrap_or_default();
    match ended.run.outcome {
        Outcome::Succeeded => cx.hint(format!("Run {id} succeeded.")),
        outcome => Err(Error::failed(format!("run {id} {outcome}{why}"))),
    }
}

fn print(cx: &mut Session, text: &str) -> Result {
    write!(cx.out, "{}", safe_lines(&text.replace("\r\n", "\n")))?;
    Ok(cx.out.flush()?)
}
