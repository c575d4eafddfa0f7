//! As much of the shell's grammar as it takes to find a line's programs.

/// Words after which a command follows.
const OPENERS: [&str; 10] =
    ["if", "then", "else", "elif", "while", "until", "do", "!", "{", "exec"];

pub(super) struct ShellLine<'a> {
    /// The words of each simple command.
    commands: Vec<Vec<&'a str>>,
    pub(super) has_comment: bool,
    /// Whether a quote or a substitution is still open at its end.
    pub(super) is_unfinished: bool,
}

impl<'a> ShellLine<'a> {
    /// Each command's words, from the one that names its program.
    pub(super) fn calls(&self) -> impl Iterator<Item = &[&'a str]> {
        let is_program = |word: &&str| !OPENERS.contains(word) && !word.contains('=');
        self.commands
            .iter()
            .filter_map(move |words| words.get(words.iter().position(is_program)?..))
    }

    /// The word that names each command's program.
    pub(super) fn programs(&self) -> impl Iterator<Item = &'a str> {
        self.calls().map(|words| words[0])
    }
}

/// Reads up to a comment, or the first `end` that no backslash escapes.
pub(super) fn scan(line: &str, end: Option<char>) -> ShellLine<'_> {
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    let (mut start, mut previous, mut escaped) = (0, ' ', false);
    let (mut closers, mut has_comment) = (Vec::new(), false);
    for (at, c) in line.char_indices().chain([(line.len(), ';')]) {
        let inside = closers.last().copied();
        match c {
            _ if std::mem::take(&mut escaped) => {}
            _ if Some(c) == end => {
                words.extend(Some(&line[start..at]).filter(|word| !word.is_empty()));
                break;
            }
            _ if inside == Some(c) => _ = closers.pop(),
            _ if inside == Some('\'') => {}
            '\\' => escaped = true,
            '(' if previous == '$' || inside == Some(')') => closers.push(')'),
            '{' if previous == '$' => closers.push('}'),
            '\'' if inside == Some('"') => {}
            '"' | '\'' | '`' => closers.push(c),
            _ if inside.is_some() => {}
            '#' if at == start => {
                has_comment = true;
                break;
            }
            '&' if previous == '>' => {}
            ' ' | '\t' | ';' | '&' | '|' | '(' | ')' => {
                words.extend(Some(&line[start..at]).filter(|word| !word.is_empty()));
                start = at + 1;
                if !c.is_whitespace() {
                    commands.push(std::mem::take(&mut words));
                }
            }
            _ => {}
        }
        previous = c;
    }
    commands.push(words);
    ShellLine { commands, has_comment, is_unfinished: !closers.is_empty() }
}

/// Whether the shell knows the word by itself, with no program of that name.
pub(super) fn is_built_in(word: &str) -> bool {
    const BUILT_IN: &str = ". alias builtin case cd command declare echo eval exit export false for \
        function hash kill let printf pwd read readonly set shopt source test time trap true type \
        ulimit umask unset wait";
    OPENERS.contains(&word) || BUILT_IN.split(' ').any(|name| name == word)
}
