//! The parameters of a store's URL. Each is either enforced or refused, and no value is ever shown.

use campanile::store::{StoreError, StoreResult};

pub(crate) fn bad_url(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Refused(format!("the store's URL is not valid: {cause}"))
}

/// What one parameter may be set to.
#[derive(Clone, Copy)]
pub(crate) struct Parameter {
    /// Its name, and then its other spellings.
    names: &'static [&'static str],
    /// The environment variable that gives its value when the URL does not.
    variable: Option<&'static str>,
    /// `None` allows any.
    values: Option<&'static [&'static str]>,
    /// What to do instead of giving it another value.
    advice: &'static str,
}

#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
impl Parameter {
    pub(crate) const fn new(names: &'static [&'static str]) -> Self {
        Self { names, variable: None, values: None, advice: "remove it" }
    }

    /// Parameters of other clients that we know, and cannot enforce.
    pub(crate) const fn refused(names: &'static [&'static str], advice: &'static str) -> Self {
        Self::new(names).one_of(&[]).advice(advice)
    }

    pub(crate) const fn variable(self, variable: &'static str) -> Self {
        Self { variable: Some(variable), ..self }
    }

    pub(crate) const fn one_of(self, values: &'static [&'static str]) -> Self {
        Self { values: Some(values), ..self }
    }

    pub(crate) const fn advice(self, advice: &'static str) -> Self {
        Self { advice, ..self }
    }

    fn is_supported(&self) -> bool {
        self.values.is_none_or(|values| !values.is_empty())
    }

    /// `given_as` is the name or the variable by which the value came.
    fn check(&self, given_as: &str, value: &str) -> StoreResult<String> {
        let (Some(values), advice) = (self.values, self.advice) else { return Ok(value.into()) };
        match values.iter().find(|allowed| allowed.eq_ignore_ascii_case(value)) {
            Some(&allowed) => Ok(allowed.into()),
            None if values.is_empty() => {
                Err(bad_url(format!("`{given_as}` is not supported; {advice}")))
            }
            None => {
                let values = values.join("`, `");
                Err(bad_url(format!("`{given_as}` supports only `{values}`; {advice}")))
            }
        }
    }
}

/// The values that were given, each under the first name of its parameter.
pub(crate) struct Parameters {
    known: &'static [Parameter],
    values: Vec<(String, String)>,
}

#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
impl Parameters {
    /// Reads a query. `known` lists every parameter that it may hold.
    pub(crate) fn read(query: &str, known: &'static [Parameter]) -> StoreResult<Self> {
        let mut given = Self { known, values: Vec::new() };
        for pair in query.split('&') {
            let Some((name, value)) = form_urlencoded::parse(pair.as_bytes()).next() else {
                continue;
            };
            if !pair.contains('=') {
                return Err(bad_url("a parameter has no `=`; percent-encode `&` in a value"));
            }
            // `options[]` stands for any `options[name]`.
            let indexed = name.strip_suffix(']').and_then(|name| name.split_once('['));
            let listed = indexed.map_or(name.to_string(), |(name, _)| format!("{name}[]"));
            let Some(parameter) = known.iter().find(|it| it.names.contains(&&*listed)) else {
                return Err(given.unknown(&name));
            };
            let value = parameter.check(&listed, &value)?;
            given.push(if indexed.is_some() { &name } else { parameter.names[0] }, value);
        }
        Ok(given)
    }

    /// Gives the parameters that have no value yet that of their environment variable.
    pub(crate) fn fill_from_environment(&mut self) -> StoreResult<()> {
        for parameter in self.known {
            if let Some(variable) = parameter.variable.filter(|_| !self.has(parameter.names[0]))
                && let Some(value) = std::env::var(variable).ok().filter(|it| !it.is_empty())
            {
                self.push(parameter.names[0], parameter.check(variable, &value)?);
            }
        }
        Ok(())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.values.iter().any(|(given, _)| given == name)
    }

    pub(crate) fn push(&mut self, name: &str, value: impl Into<String>) {
        self.values.push((name.into(), value.into()));
    }

    /// Removes a parameter, and returns the last value that it was given.
    pub(crate) fn take(&mut self, name: &str) -> Option<String> {
        self.values.extract_if(.., |(given, _)| given == name).last().map(|(_, value)| value)
    }

    /// Those that nobody has taken and that may have any value, which are for sqlx to enforce.
    pub(crate) fn free_form(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_fixed =
            |name: &str| self.known.iter().any(|it| it.names[0] == name && it.values.is_some());
        let values = self.values.iter().map(|(name, value)| (&**name, &**value));
        values.filter(move |(name, _)| !is_fixed(name))
    }

    fn unknown(&self, name: &str) -> StoreError {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        let is_name = (1..=40).contains(&name.len()) && name.bytes().all(is_plain);
        let nearest = is_name.then(|| nearest(name, self.known)).flatten();
        // What follows a password may be the rest of it.
        let may_be_secret = !is_name || self.has("password");
        bad_url(match nearest {
            Some(nearest) => {
                format!("the parameter `{name}` is unknown; did you mean `{nearest}`?")
            }
            None if may_be_secret => {
                "a parameter is unknown, and not shown as it may be part of a \
                password; remove it, or percent-encode `&` in the password"
                    .into()
            }
            None => {
                format!("the parameter `{name}` is unknown and would have no effect; remove it")
            }
        })
    }
}

fn nearest(name: &str, known: &[Parameter]) -> Option<&'static str> {
    let letters = |name: &str| name.to_ascii_lowercase().replace(['-', '_'], "");
    let supported = known.iter().filter(|parameter| parameter.is_supported());
    let spellings = supported.flat_map(|it| it.names.iter().map(|other| (it.names[0], other)));
    let likeness = |other| strsim::normalized_damerau_levenshtein(&letters(name), &letters(other));
    let close = spellings.map(|(first, other)| (likeness(other), first)).filter(|it| it.0 >= 0.7);
    close.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, first)| first)
}
