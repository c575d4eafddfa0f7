//! The escape sequences that programs write for terminals. Colours are kept, and the rest is dropped.

const COLOURS: [&str; 8] = ["dim", "red", "green", "yellow", "blue", "magenta", "cyan", ""];

/// Text of one look.
#[derive(Debug)]
pub(super) struct Span {
    pub(super) text: String,
    pub(super) look: Look,
}

/// Displays as its classes in the style sheet.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Look {
    colour: &'static str,
    bold: bool,
}

impl std::fmt::Display for Look {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.colour, if self.bold { " bold" } else { "" })
    }
}

impl Look {
    fn change(&mut self, parameters: &str) {
        let mut codes = parameters.split(';').map(|code| match code {
            "" => 0,
            code => code.parse().unwrap_or(usize::MAX),
        });
        while let Some(code) = codes.next() {
            match code {
                0 => *self = Self::default(),
                1 | 22 => self.bold = code == 1,
                30..=37 | 90..=97 => self.colour = COLOURS[code % 10],
                39 => self.colour = "",
                // A colour of the palette, or by its parts.
                38 | 48 => {
                    let colour = match codes.next() {
                        Some(5) => codes.next().map_or("", of_palette),
                        _ => nearest([(); 3].map(|()| codes.next().unwrap_or(0))),
                    };
                    if code == 38 {
                        self.colour = colour;
                    }
                }
                _ => {}
            }
        }
    }
}

/// The palette has the basic colours twice, then a cube of six steps a side, and then greys.
fn of_palette(index: usize) -> &'static str {
    match index {
        0..16 => COLOURS[index % 8],
        16..232 => nearest([36, 6, 1].map(|step| (index - 16) / step % 6)),
        _ => "",
    }
}

/// The style sheet has only the basic colours, which can be read on both its backgrounds.
fn nearest(parts: [usize; 3]) -> &'static str {
    let strongest = parts.into_iter().max().unwrap_or(0);
    let [red, green, blue] = parts.map(|part| usize::from(part > strongest / 3));
    COLOURS[red + 2 * green + 4 * blue]
}

pub(super) fn spans(text: &str) -> Vec<Span> {
    let (mut spans, mut look) = (Vec::<Span>::new(), Look::default());
    for (index, piece) in text.split('\x1b').enumerate() {
        let text = if index == 0 { piece } else { after_sequence(piece, &mut look) };
        match spans.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.look == look => last.text += text,
            _ => spans.push(Span { text: text.into(), look }),
        }
    }
    spans
}

pub(super) fn plain(text: &str) -> String {
    spans(text).into_iter().map(|span| span.text).collect()
}

/// Obeys the sequence that follows an escape character, and returns the text after it.
fn after_sequence<'a>(piece: &'a str, look: &mut Look) -> &'a str {
    let (body, within): (_, fn(char) -> bool) = match piece.split_at_checked(1) {
        Some(("[", body)) => (body, |c| (' '..='?').contains(&c)),
        // A title or a link. One that is never closed hides no more than its line.
        Some(("]", body)) => {
            let rest = body.trim_start_matches(|c| c != '\x07' && c != '\n');
            return rest.strip_prefix('\x07').unwrap_or(rest);
        }
        _ => (piece, |c| (' '..='/').contains(&c)),
    };
    let rest = body.trim_start_matches(within);
    if piece.starts_with('[') && rest.starts_with('m') {
        look.change(&body[..body.len() - rest.len()]);
    }
    rest.strip_prefix(|c: char| c.is_ascii_graphic()).unwrap_or(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_are_kept_and_other_sequences_dropped() {
        let text = "a\x1b[1;31mb\x1b[2K\x1b[22mc\x1b[48;2;1;31;0md\x1b[38;5;10me\x1b(B\x1b[mf\x1b]0;title\x07g";
        let looks = Vec::from_iter(spans(text).iter().map(|it| format!("{}:{}", it.look, it.text)));
        assert_eq!(looks, [":a", "red bold:b", "red:cd", "green:e", ":fg"]);
        let orange = |codes| spans(&format!("\x1b[38;{codes}ma"))[0].look.colour;
        assert_eq!(["5;208", "2;255;135;0"].map(orange), ["yellow"; 2]);
        assert_eq!(plain("\x1bé\x1b]open\nnext\x1b[3"), "é\nnext");
    }
}
