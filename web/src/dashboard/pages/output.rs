//! What a run wrote: a window of it, the lines that a search finds, or all of it as a file.

use axum::http::header;
use axum::response::IntoResponse;
use campanile::{Client, RunId};

use super::prelude::*;
use crate::dashboard::ansi::{self, Span};
use crate::problem::Problem;

/// About the most bytes that a page shows.
const WINDOW: u64 = 128 << 10;
const MOST_FOUND: usize = 500;
const LONGEST_FOUND: usize = 1000;

pub(super) enum Log {
    /// Its end, or the part that was asked for, with the offsets of those before and after.
    Window { spans: Vec<Span>, earlier: Option<u64>, later: Option<u64> },
    /// How many lines match, and the first of them with their numbers.
    Found { total: usize, lines: Vec<(usize, String)> },
}

impl Log {
    pub(super) async fn of(cx: &View, detail: &RunDetail) -> Result<Self> {
        let (client, id, total) = (&cx.app.client, &detail.run.id, detail.output_bytes);
        if let Some(wanted) = cx.named("find") {
            return Ok(Self::find(&read(client, id, 0, total).await?, wanted));
        }
        let last = total.saturating_sub(WINDOW);
        let from = cx.filter("from")?.unwrap_or(last).min(last);
        let mut text = read(client, id, from, total.min(from + WINDOW)).await?;
        let later = Some(from + WINDOW).filter(|_| from < last);
        text.truncate(text.ceil_char_boundary(later.map_or(usize::MAX, |_| WINDOW as usize)));
        let earlier = (from > 0).then(|| from.saturating_sub(WINDOW));
        Ok(Self::Window { spans: ansi::spans(&text), earlier, later })
    }

    fn find(text: &str, wanted: &str) -> Self {
        let (text, wanted) = (ansi::plain(text), wanted.to_lowercase());
        let mut found =
            (1..).zip(text.lines()).filter(|(_, it)| it.to_lowercase().contains(&wanted));
        let cut = |(number, line): (_, &str)| (number, line.chars().take(LONGEST_FOUND).collect());
        let lines = Vec::from_iter(found.by_ref().take(MOST_FOUND).map(cut));
        Self::Found { total: lines.len() + found.count(), lines }
    }
}

/// The output from one offset to another, or further.
async fn read(client: &Client, id: &RunId, mut from: u64, until: u64) -> Result<String> {
    let mut text = String::new();
    while from < until {
        let part = client.run_output(id, from).await?;
        text += &part.text;
        from = if from < part.offset { part.offset } else { until };
    }
    Ok(text)
}

pub(crate) async fn download(cx: View) -> Result<Response> {
    let id: RunId = cx.asked("id").parse().map_err(Problem::not_found)?;
    let total = cx.app.client.run(&id).await?.output_bytes;
    let name = id.to_string().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let headers = [
        (header::CONTENT_TYPE, "text/plain; charset=utf-8".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.log\"")),
    ];
    Ok((headers, read(&cx.app.client, &id, 0, total).await?).into_response())
}
