//! A workflow or the run of a pipeline, laid out from left to right. Lengths are in pixels.

use super::prelude::*;

const WIDTH: usize = 180;
const HEIGHT: usize = 48;
const COLUMN: usize = WIDTH + 44;
const ROW: usize = HEIGHT + 12;
const LONGEST_TEXT: usize = 24;

#[derive(Template)]
#[template(path = "graph.html")]
pub(super) struct Graph {
    cards: Vec<Card>,
    /// The SVG path of each edge, and whether it joins a member to its batch.
    edges: Vec<(String, bool)>,
    width: usize,
    height: usize,
    /// The link of the card whose page this is.
    current: String,
    pub(super) truncated: bool,
}

impl askama::filters::HtmlSafe for Graph {}

struct Card {
    x: usize,
    y: usize,
    name: String,
    state: String,
    /// What pointing at it says.
    label: String,
    tone: Tone,
    link: String,
}

impl Card {
    fn of(cx: &View, step: &WorkflowStep, (x, y): (usize, usize)) -> Option<Self> {
        if let Some(BatchInfo { name, state, succeeded, total, .. }) = &step.batch {
            let (tone, link) = (state.tone(), cx.link("batch", "name", name));
            let state = format!("{state} · {} of {}", number(succeeded), number(total));
            return Some(Self {
                x,
                y,
                name: name.clone(),
                state,
                label: format!("Batch {name}"),
                tone,
                link,
            });
        }
        let JobInfo { key, kind, state, error, .. } = step.job.as_ref()?;
        let label = format!("{key}\n{}", error.as_deref().unwrap_or_default());
        let (name, tone) = (kind.clone().unwrap_or_else(|| brief(key)), state.tone());
        let state =
            format!("{state} · …{}", &key[key.floor_char_boundary(key.len().saturating_sub(8))..]);
        Some(Self { x, y, name, state, label, tone, link: cx.job(key) })
    }
}

impl Graph {
    /// `None` for a job or a batch that stands alone.
    pub(super) async fn around(cx: &View, key: &str) -> Result<Option<Self>> {
        let Workflow { steps, truncated, .. } = cx.app.client.workflow(key).await?;
        let card = |step, at| Card::of(cx, &steps[step], at);
        let is_member = |from: usize, to| steps[from].part_of == Some(to);
        let graph =
            || Self { truncated, ..Self::new(cx, steps.len(), &edges(&steps), card, is_member) };
        Ok((steps.len() > 1).then(graph))
    }

    pub(super) fn of_run(cx: &View, PipelineRun { steps, .. }: &PipelineRun) -> Self {
        let place = |job: &String| steps.iter().position(|step| step.job == *job);
        let mut edges = Vec::new();
        for (own, step) in steps.iter().enumerate() {
            edges.extend(step.after.iter().filter_map(place).map(|from| (from, own)));
        }
        let card = |step: usize, (x, y)| {
            let StepInfo { job, state, .. } = &steps[step];
            let (name, label, tone, link) = (job.clone(), job.clone(), state.tone(), cx.job(job));
            Some(Card { x, y, name, state: state.to_string(), label, tone, link })
        };
        Self::new(cx, steps.len(), &edges, card, |_, _| false)
    }

    fn new(
        cx: &View,
        count: usize,
        edges: &[(usize, usize)],
        card: impl Fn(usize, (usize, usize)) -> Option<Card>,
        is_member: impl Fn(usize, usize) -> bool,
    ) -> Self {
        let places = places(count, edges);
        let path = |&(from, to): &(usize, usize)| {
            let ((x1, y1), (x2, y2)) = (places[from], places[to]);
            let (x1, y1, y2) = (x1 + WIDTH, y1 + HEIGHT / 2, y2 + HEIGHT / 2);
            // It runs level and bends in the last gap, so that edges to one step meet there.
            let turn = x2.saturating_sub(COLUMN - WIDTH);
            let middle = usize::midpoint(turn, x2);
            let path =
                format!("M{x1} {y1}H{turn}C{middle} {y1} {middle} {y2} {x2} {y2}m-5 -4l5 4l-5 4");
            (path, is_member(from, to))
        };
        Self {
            cards: (0..count).filter_map(|step| card(step, places[step])).collect(),
            edges: edges.iter().map(path).collect(),
            width: places.iter().map(|(x, _)| x + WIDTH).max().unwrap_or(0),
            height: places.iter().map(|(_, y)| y + HEIGHT).max().unwrap_or(0),
            current: cx.address.whole(),
            truncated: false,
        }
    }
}

/// A batch is drawn after its members, so what it follows leads to the first of those.
fn edges(steps: &[WorkflowStep]) -> Vec<(usize, usize)> {
    let mut edges = Vec::new();
    for (own, step) in steps.iter().enumerate() {
        let members = || (0..steps.len()).filter(move |&it| steps[it].part_of == Some(own));
        let is_first = |it: &usize| members().all(|other| !steps[*it].after.contains(&other));
        let is_last = |it: &usize| members().all(|other| !steps[other].after.contains(it));
        let mut entries = Vec::from_iter(members().filter(is_first));
        entries.extend(entries.is_empty().then_some(own));
        edges.extend(step.after.iter().flat_map(|&from| entries.iter().map(move |&to| (from, to))));
        edges.extend(members().filter(is_last).map(|member| (member, own)));
    }
    edges
}

/// Each step stands to the right of all that lead to it, in the first row that no other step and no
/// passing edge has taken.
fn places(count: usize, edges: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let mut columns = vec![0; count];
    for &(from, to) in std::iter::repeat_n(edges, count).flatten() {
        columns[to] = columns[to].max(columns[from] + 1).min(count);
    }
    let mut order = Vec::from_iter(0..count);
    order.sort_by_key(|&step| columns[step]);
    let (mut places, mut free_from) = (vec![(0, 0); count], Vec::new());
    for step in order {
        let row =
            free_from.iter().position(|&free| free <= columns[step]).unwrap_or(free_from.len());
        let reach = edges.iter().filter(|edge| edge.0 == step).map(|edge| columns[edge.1]).max();
        free_from.resize(free_from.len().max(row + 1), 0);
        free_from[row] = reach.unwrap_or(0).max(columns[step] + 1);
        places[step] = (columns[step] * COLUMN, row * ROW);
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_step_stands_in_the_way_of_an_edge() {
        let places = places(3, &[(0, 1), (1, 2), (0, 2)]);
        assert_eq!(places, [(0, 0), (COLUMN, ROW), (2 * COLUMN, 0)]);
    }
}
