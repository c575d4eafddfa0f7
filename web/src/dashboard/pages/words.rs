//! Keys, exits, options and JSON as pages show them.

use askama::filters::{Html, Safe, escape};
use campanile::schedule::Stretch;
use campanile::{Exit, Json};
use serde_json::Value;

use crate::dashboard::clock::counted;

/// A key for a list. That of an enqueued job, whose name is 28 hex digits, is cut short.
pub(super) fn brief(key: &str) -> String {
    match key.split_once('/') {
        Some((group, name)) if name.len() == 28 && name.bytes().all(|b| b.is_ascii_hexdigit()) => {
            format!("{group}/…{}", &name[20..])
        }
        _ => key.into(),
    }
}

/// A key as HTML that a narrow column breaks after its separators, and not within a word.
pub(crate) fn breakable(key: impl AsRef<str>) -> Safe<String> {
    let parts = key.as_ref().split_inclusive(['/', '_', '.', ':']);
    let escaped = parts.map(|part| escape(part, Html).map(|it| it.to_string()).unwrap_or_default());
    Safe(Vec::from_iter(escaped).join("<wbr>"))
}

/// How many fires a stretch has.
pub(super) fn fires(stretch: &Stretch) -> String {
    stretch.count.map_or("many fires".into(), |count| counted(count, "fire"))
}

pub(super) fn exit(exit: &Exit) -> String {
    match exit {
        Exit::Code(code) => format!("exit status {code}"),
        Exit::Signal(signal) => format!("signal {signal}"),
        Exit::Http(status) => format!("HTTP {status}"),
        other => format!("{other:?}"),
    }
}

/// The options that differ from their defaults, by the names that files and the API use.
pub(super) fn options(options: &impl serde::Serialize) -> Vec<(String, String)> {
    let Ok(Value::Object(set)) = serde_json::to_value(options) else { return Vec::new() };
    let shown = set.into_iter().filter(|(name, _)| name != "description");
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    shown.map(|(name, value)| (name, text(value))).collect()
}

/// JSON with a field to a line. Parsing it would round its numbers and reorder its keys.
pub(super) fn indented(json: &Json) -> String {
    indent(json.text())
}

fn indent(json: &str) -> String {
    const DEEPEST: usize = 16;
    let (mut out, mut depth) = (String::new(), 0);
    let line = |out: &mut String, depth: usize| {
        out.push('\n');
        out.extend(std::iter::repeat_n("  ", depth.min(DEEPEST)));
    };
    let (mut quoted, mut escaped, mut opened) = (false, false, false);
    for c in json.chars() {
        if quoted {
            (quoted, escaped) = (escaped || c != '"', !escaped && c == '\\');
            out.push(c);
        } else if !c.is_whitespace() {
            let closes = matches!(c, '}' | ']');
            depth -= usize::from(closes);
            if opened != closes {
                line(&mut out, depth);
            }
            out.push(c);
            (quoted, opened) = (c == '"', matches!(c, '{' | '['));
            depth += usize::from(opened);
            match c {
                ',' => line(&mut out, depth),
                ':' => out.push(' '),
                _ => {}
            }
        }
    }
    out
}

#[cfg(test)]
mod tests {
    #[test]
    fn indenting_changes_nothing_but_blanks() {
        let json = r#"{"z": [1.10,{}],"a":"x\\\", {y}\\"}"#;
        let lines =
            ["{", r#"  "z": ["#, "    1.10,", "    {}", "  ],", r#"  "a": "x\\\", {y}\\""#, "}"];
        assert_eq!(super::indent(json), lines.join("\n"));
    }
}
