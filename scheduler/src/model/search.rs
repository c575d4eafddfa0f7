//! What people type into a search.

/// A text to look for, without regard to case or stray spaces. `…` stands for anything, so that a
/// key which a list has cut short can be pasted.
pub(crate) struct Search(String);

impl Search {
    pub fn new(typed: &str) -> Self {
        Self(fold(typed))
    }

    /// Whether it is this whole word. A part of a state's name would find most rows.
    pub fn is(&self, word: impl ToString) -> bool {
        self.0 == word.to_string()
    }

    /// Whether one of the texts holds it.
    pub fn finds<T: AsRef<str>>(&self, texts: impl IntoIterator<Item = T>) -> bool {
        let holds_it = |text: T| {
            let text = fold(text.as_ref());
            let mut parts = self.0.split('…');
            parts.try_fold(&*text, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        };
        self.0.is_empty() || texts.into_iter().any(holds_it)
    }
}

fn fold(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_spaces_and_what_was_cut_out_do_not_count() {
        let finds = |typed| Search::new(typed).finds(["mail/00ab12", "Été:\n no  Disk"]);
        assert_eq!([" été: NO disk ", "mail/…12", " "].map(finds), [true; 3]);
        assert_eq!(["nodisk", "12…mail", "12 été"].map(finds), [false; 3]);
    }
}
