//! Reads TOML values while keeping their places, and gathers every mistake instead of the first.

use std::cell::RefCell;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::plan::check_path;
use crate::plan::source::{MAX_ERRORS, Remark, Span};
use crate::task::Secret;
use crate::terminal::nearest;

pub(super) type Read<T> = Result<T, Remark>;

#[derive(Default)]
pub(super) struct Remarks {
    pub(super) errors: RefCell<Vec<Remark>>,
    pub(super) warnings: RefCell<Vec<Remark>>,
    /// Each mention of a calendar, which may come before its table.
    pub(super) calendars: RefCell<Vec<(String, Span)>>,
    pub(super) secrets: RefCell<Vec<(Secret, Span)>>,
}

impl Remarks {
    /// Whether it is still worth looking for mistakes.
    pub(super) fn has_room(&self) -> bool {
        self.errors.borrow().len() < MAX_ERRORS
    }

    /// The value, or nothing and one more error.
    pub(super) fn keep<T>(&self, read: Read<T>) -> Option<T> {
        read.map_err(|error| self.errors.borrow_mut().push(error)).ok()
    }
}

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    value: &'a Spanned<DeValue<'a>>,
    pub(super) remarks: &'a Remarks,
}

impl<'a> Value<'a> {
    pub(super) fn new(value: &'a Spanned<DeValue<'a>>, remarks: &'a Remarks) -> Self {
        Self { value, remarks }
    }

    pub(super) fn raw(self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub(super) fn span(self) -> Span {
        self.value.span()
    }

    pub(super) fn remark(self, message: impl ToString) -> Remark {
        Remark::new(self.span(), message)
    }

    /// A remark on a part of a string; on all of it, if escapes hide where that part is.
    pub(super) fn remark_on(self, part: Option<Span>, message: impl ToString) -> Remark {
        let verbatim = self.raw().as_str().is_some_and(|text| text.len() + 2 == self.span().len());
        let start = self.span().start + 1;
        match part.filter(|_| verbatim) {
            Some(part) => Remark::new(start + part.start..start + part.end, message),
            None => self.remark(message),
        }
    }

    pub(super) fn expected(self, what: &str) -> Remark {
        let found = self.raw().type_str();
        let article = if found.starts_with(['a', 'i']) { "an" } else { "a" };
        self.remark(format!("expected {what}, found {article} {found}"))
    }

    pub(super) fn text(self) -> Read<&'a str> {
        let text = self.raw().as_str().ok_or_else(|| self.expected("text in quotes"))?;
        if text.contains('\0') { Err(self.remark("text cannot hold NUL")) } else { Ok(text) }
    }

    pub(super) fn path(self) -> Read<&'a str> {
        check_path(self.text()?).map_err(|why| self.remark(why))
    }

    pub(super) fn calendar_name(self) -> Read<&'a str> {
        let name = self.text()?;
        self.remarks.calendars.borrow_mut().push((name.to_owned(), self.span()));
        Ok(name)
    }

    pub(super) fn flag(self) -> Read<bool> {
        self.raw().as_bool().ok_or_else(|| self.expected("true or false"))
    }

    pub(super) fn number<T: TryFrom<i64>>(self) -> Read<T> {
        let digits = self.raw().as_integer().ok_or_else(|| self.expected("a whole number"))?;
        let number = i64::from_str_radix(digits.as_str(), digits.radix()).ok();
        number.and_then(|n| n.try_into().ok()).ok_or_else(|| self.remark("number out of range"))
    }

    /// One of a fixed set of words.
    pub(super) fn choice<T: Clone>(self, choices: &[(&str, T)]) -> Read<T> {
        let word = self.text()?;
        if let Some((_, chosen)) = choices.iter().find(|(name, _)| *name == word) {
            return Ok(chosen.clone());
        }
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Err(suggest(self.remark(format!("unknown value `{word}`")), word, &names))
    }

    /// The items of an array. A lone value counts as an array of one.
    pub(super) fn items(self) -> Vec<Self> {
        match self.raw() {
            DeValue::Array(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            _ => vec![self],
        }
    }

    pub(super) fn list<T>(self, read: impl FnMut(Self) -> Read<T>) -> Read<Vec<T>> {
        self.items().into_iter().map(read).collect()
    }

    /// The entries of a table whose keys are the user's own: each key, its place, and its value.
    pub(super) fn entries(self) -> Read<impl Iterator<Item = (&'a str, Span, Self)>> {
        let entries = self.table()?.entries.iter().take_while(|_| self.remarks.has_room());
        Ok(entries.map(move |(key, value)| (&**key.get_ref(), key.span(), Self { value, ..self })))
    }

    pub(super) fn table(self) -> Read<Table<'a>> {
        let entries = self.raw().as_table().ok_or_else(|| self.expected("a table"))?;
        Ok(Table { entries, whole: self, known: Vec::new(), forbidden: Vec::new() })
    }
}

/// A table of settings. Each key that is asked for becomes known, and `finish` refuses the rest.
pub(super) struct Table<'a> {
    entries: &'a DeTable<'a>,
    pub(super) whole: Value<'a>,
    known: Vec<&'static str>,
    /// Refused with a reason of their own, and never suggested.
    forbidden: Vec<&'static str>,
}

impl<'a> Table<'a> {
    pub(super) fn value(&mut self, key: &'static str) -> Option<Value<'a>> {
        self.known.push(key);
        self.entries.get(key).map(|value| Value { value, ..self.whole })
    }

    /// The key's value, if it is there and sound.
    pub(super) fn get<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Value<'a>) -> Read<T>,
    ) -> Option<T> {
        self.whole.remarks.keep(read(self.value(key)?))
    }

    pub(super) fn require<T>(
        &mut self,
        key: &'static str,
        read: impl FnOnce(Value<'a>) -> Read<T>,
    ) -> Option<T> {
        if !self.entries.contains_key(key) {
            self.refuse(self.whole.remark(format!("`{key}` is missing")));
        }
        self.get(key, read)
    }

    /// Passes the key's value, if any, to a method of `builder`.
    pub(super) fn set<B, T>(
        &mut self,
        builder: B,
        key: &'static str,
        read: impl FnOnce(Value<'a>) -> Read<T>,
        method: impl FnOnce(B, T) -> B,
    ) -> B {
        match self.get(key, read) {
            Some(value) => method(builder, value),
            None => builder,
        }
    }

    /// Which of `keys` is present. They exclude each other.
    pub(super) fn one_of(&mut self, keys: &[&'static str]) -> Option<(&'static str, Value<'a>)> {
        let present: Vec<_> =
            keys.iter().filter_map(|key| Some((*key, self.value(key)?))).collect();
        for (other, value) in present.iter().skip(1) {
            self.refuse(value.remark(format!("`{other}` cannot be set beside `{}`", present[0].0)));
        }
        present.first().copied()
    }

    /// Refuses each of `keys` that is present, since here it would have no effect.
    pub(super) fn forbid(&mut self, keys: &[&'static str], why: &str) {
        for key in keys {
            self.forbidden.push(key);
            if let Some((place, _)) = self.entries.get_key_value(*key) {
                self.refuse(Remark::new(place.span(), format!("`{key}` {why}")));
            }
        }
    }

    pub(super) fn refuse(&self, error: Remark) {
        self.whole.remarks.errors.borrow_mut().push(error);
    }

    /// Refuses the unknown keys, and says whether there were none.
    pub(super) fn finish(mut self) -> bool {
        let mut sound = true;
        self.known.retain(|key| !self.forbidden.contains(key));
        let is_stray = |key: &str| !self.known.contains(&key) && !self.forbidden.contains(&key);
        let strays = self.entries.keys().filter(|key| is_stray(key.get_ref()));
        for key in strays.take(MAX_ERRORS) {
            let unknown = Remark::new(key.span(), format!("unknown key `{key}`"));
            self.refuse(suggest(unknown, key.get_ref(), &self.known));
            sound = false;
        }
        sound
    }
}

fn suggest(remark: Remark, typed: &str, names: &[&str]) -> Remark {
    match nearest(typed, names.iter().copied()) {
        Some(name) => remark.help(format!("did you mean `{name}`?")),
        None => remark.help(format!("expected one of: {}", names.join(", "))),
    }
}
