//! The text of a file or of several, and remarks that point into it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};

use crate::terminal::{abridged, safe};

pub(super) const MAX_FILE_BYTES: u64 = 8 << 20;
/// Past this many, remarks are only counted.
const MAX_SHOWN: usize = 20;
/// A longer line is only pointed to.
const MAX_DRAWN_BYTES: usize = 2000;
/// A reader stops at this many mistakes, since finding what was meant is slow.
pub(super) const MAX_ERRORS: usize = 100;

pub(crate) type Span = Range<usize>;

/// A mistake, or something that the file's author should know.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Remark {
    pub(super) span: Span,
    pub(super) message: String,
    pub(super) help: Vec<String>,
}

impl Remark {
    pub(crate) fn new(span: Span, message: impl ToString) -> Self {
        Self { span, message: abridged(message.to_string()), help: Vec::new() }
    }

    pub(crate) fn help(mut self, help: impl ToString) -> Self {
        self.help.push(abridged(help.to_string()));
        self
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gravity {
    Error,
    Warning,
}

#[derive(Default)]
pub(crate) struct Source {
    /// In the order in which `text` has them, each on lines of its own.
    files: Vec<SourceFile>,
    /// Without a byte-order mark, and with Unix line ends.
    pub(super) text: String,
    /// Whether bytes that were not UTF-8 have been replaced in `text`.
    lossy: bool,
    /// Where the newlines of `text` are, once a line has been asked for.
    line_ends: OnceLock<Vec<usize>>,
}

struct SourceFile {
    name: String,
    /// Where its relative paths count from.
    folder: PathBuf,
    /// Its part of the text.
    span: Span,
}

/// A jobs file, a crontab or a holiday file, unless it is too large.
pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>, String> {
    let (name, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {name}: {error}"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("{name} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    Ok(bytes)
}

impl Source {
    pub(super) fn read(paths: &[PathBuf]) -> Result<Self, String> {
        let mut all = Self::default();
        for path in paths {
            let Self { text, lossy, .. } =
                Self::decode(path.display().to_string(), &read_bytes(path)?)?;
            let mut folder = std::path::absolute(path).map_err(|error| error.to_string())?;
            folder.pop();
            if !all.files.is_empty() {
                all.text.push('\n');
            }
            let span = all.text.len()..all.text.len() + text.len();
            if span.end as u64 > MAX_FILE_BYTES && !all.files.is_empty() {
                let limit = MAX_FILE_BYTES >> 20;
                return Err(format!(
                    "with {}, the files pass the limit of {limit} MiB",
                    path.display()
                ));
            }
            all.files.push(SourceFile { name: path.display().to_string(), folder, span });
            all.text += &text;
            all.lossy |= lossy;
        }
        Ok(all)
    }

    pub(super) fn decode(name: String, bytes: &[u8]) -> Result<Self, String> {
        if bytes.contains(&0) {
            return Err(format!("{name} holds NUL bytes; if it is UTF-16, save it as UTF-8"));
        }
        let text = String::from_utf8_lossy(bytes);
        let lossy = matches!(text, Cow::Owned(_));
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let text = text.trim_end_matches('\r').to_owned();
        let files = vec![SourceFile { name, folder: PathBuf::new(), span: 0..text.len() }];
        Ok(Self { files, text, lossy, line_ends: OnceLock::new() })
    }

    /// Text from the command line.
    pub(crate) fn typed(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    /// Each file's part of the text.
    pub(crate) fn parts(&self) -> impl ExactSizeIterator<Item = Span> {
        self.files.iter().map(|file| file.span.clone())
    }

    fn file_at(&self, span: &Span) -> Option<&SourceFile> {
        self.files[..self.files.partition_point(|file| file.span.start <= span.start)].last()
    }

    /// The name of the file in which `span` starts.
    pub(crate) fn name_at(&self, span: &Span) -> Option<&str> {
        self.file_at(span).map(|file| &*file.name)
    }

    pub(super) fn folder_at(&self, span: &Span) -> &Path {
        self.file_at(span).map_or(Path::new(""), |file| &file.folder)
    }

    /// The file and the line in which `span` starts.
    pub(crate) fn place(&self, span: &Span) -> String {
        format!("{}:{}", self.name_at(span).unwrap_or(""), self.line_number(span))
    }

    /// Refuses a stretch of the file that was not UTF-8.
    pub(super) fn check_encoding(&self, span: Span) -> Result<(), Remark> {
        match self.text[span.clone()].find(char::REPLACEMENT_CHARACTER).filter(|_| self.lossy) {
            Some(at) => Err(Remark::new(span.start + at..span.start + at, "this is not UTF-8")
                .help("save the file as UTF-8")),
            None => Ok(()),
        }
    }

    /// The remarks with their lines and carets, in colour.
    pub(crate) fn draw(&self, remarks: &[Remark], gravity: Gravity) -> String {
        let level = if gravity == Gravity::Error { Level::ERROR } else { Level::WARNING };
        let draw = |remark: &Remark| {
            let (number, line, span) = self.locate(&remark.span);
            let name = self.name_at(&remark.span);
            let help = remark.help.iter().map(|help| Level::HELP.message(safe(help)));
            let title = level.clone().primary_title(safe(&remark.message));
            if line.len() > MAX_DRAWN_BYTES {
                let column = line[..span.start].chars().count() + 1;
                let origin = |name| Origin::path(safe(name)).line(number).char_column(column);
                let origin = name.map(origin);
                return Renderer::styled().render(&[title.elements(origin).elements(help)]);
            }
            // One byte for one, so that the span still fits.
            let line = line.replace(|c| ('\u{80}'..='\u{9f}').contains(&c), "¿");
            let snippet = Snippet::source(line)
                .path(name.map(safe))
                .line_start(number)
                .line_numbering(name.is_some())
                .annotation(AnnotationKind::Primary.span(span));
            Renderer::styled().render(&[title.element(snippet).elements(help)])
        };
        let mut drawn = self.each(remarks, draw);
        if gravity == Gravity::Error && remarks.len() >= MAX_ERRORS {
            drawn.push(format!("The search for mistakes stops at {MAX_ERRORS}."));
        }
        drawn.join("\n\n")
    }

    /// Draws warnings on standard error.
    pub(crate) fn warn(&self, warnings: &[Remark]) {
        if !warnings.is_empty() {
            let _ = writeln!(anstream::stderr(), "{}\n", self.draw(warnings, Gravity::Warning));
        }
    }

    /// The remarks for a log: one line each, and no quotes from the file, which may hold secrets.
    pub(crate) fn list(&self, remarks: &[Remark]) -> Vec<String> {
        self.each(remarks, |remark| {
            let help: String = remark.help.iter().map(|help| format!("; {help}")).collect();
            format!("{}: {}{help}", self.place(&remark.span), remark.message)
        })
    }

    /// The number, within its file, of the line in which `span` starts.
    pub(crate) fn line_number(&self, span: &Span) -> usize {
        let find_ends = || self.text.match_indices('\n').map(|(at, _)| at).collect();
        let before =
            |at: usize| self.line_ends.get_or_init(find_ends).partition_point(|&end| end < at);
        before(span.start) - before(self.file_at(span).map_or(0, |file| file.span.start)) + 1
    }

    fn each(&self, remarks: &[Remark], show: impl Fn(&Remark) -> String) -> Vec<String> {
        let more = remarks.len().checked_sub(MAX_SHOWN + 1).map(|n| format!("and {} more", n + 1));
        remarks.iter().take(MAX_SHOWN).map(show).chain(more).collect()
    }

    /// The line in which `span` starts: its number, its text, and the span's part of it.
    fn locate(&self, span: &Span) -> (usize, &str, Span) {
        let at = self.text.floor_char_boundary(span.start);
        let start = self.text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let end = self.text[at..].find('\n').map_or(self.text.len(), |newline| at + newline);
        let until = self.text.ceil_char_boundary(span.end.clamp(at, end));
        let number = self.line_number(span);
        (number, &self.text[start..end], at - start..until - start)
    }
}
