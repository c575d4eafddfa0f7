//! Signs of life during long work, on standard error and only if that is a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const TICK: Duration = Duration::from_millis(100);

/// For work of a known size. It disappears when dropped.
pub(super) fn bar(doing: &'static str, total: usize) -> ProgressBar {
    start(ProgressBar::new(total as u64), doing, "{msg} {wide_bar} {pos}/{len}, {eta} left")
}

/// For work of an unknown size. It disappears when dropped.
pub(super) fn spinner(doing: &'static str) -> ProgressBar {
    start(ProgressBar::new_spinner(), doing, "{spinner} {msg} {elapsed}")
}

fn start(bar: ProgressBar, doing: &'static str, template: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is a constant");
    let bar = bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(TICK);
    bar
}
