//! What every command that reaches the store works with.

use std::fmt::Display;
use std::io::Write;

use campanile::Client;
use campanile::inspect::WallClock;
use campanile::schedule::Zone;
use nix::unistd::{Uid, User};
use serde::Serialize;

use super::view::{self, Cell, Fields, quoted, write_wrapped};
use crate::error::Result;
use crate::store::StoreArgs;
use crate::terminal;

pub(crate) struct Session {
    pub(crate) client: Client,
    /// As the store's clock read when the command began.
    pub(crate) clock: WallClock,
    pub(crate) json: bool,
    pub(crate) width: Option<usize>,
    pub(crate) out: Box<dyn Write>,
    /// What follows a suggested command, so that it reaches the same store and namespace.
    store_options: String,
}

impl Session {
    /// On a store that exists.
    pub(crate) async fn open(args: &StoreArgs, json: bool) -> Result<Self> {
        Self::on(args.open().await?, args, json).await
    }

    pub(crate) async fn on(
        store: impl campanile::store::JobStore,
        args: &StoreArgs,
        json: bool,
    ) -> Result<Self> {
        let client = Client::in_namespace(store, &args.namespace)?.as_operator(&operator());
        // Every time that is shown names its zone, so UTC misleads nobody.
        let clock =
            WallClock { now: client.now().await?, zone: Zone::system().unwrap_or_default() };
        let store_options = args.options().iter().map(|it| [" ", &*quoted(it)].concat()).collect();
        let out = Box::new(terminal::stdout());
        Ok(Self { client, clock, json, width: view::width(), out, store_options })
    }

    /// Says what was done: as data with `--json`, and otherwise in a sentence.
    pub(crate) fn report(&mut self, data: impl Serialize, sentence: impl Display) -> Result {
        if self.json { self.write_json(data) } else { self.say(Cell::new(sentence)) }
    }

    /// Shows one thing: as data with `--json`, and otherwise as its fields.
    pub(crate) fn show<T: Serialize>(
        &mut self,
        thing: &T,
        describe: impl FnOnce(&T, &WallClock, &mut Fields),
    ) -> Result {
        if self.json {
            return self.write_json(thing);
        }
        let mut fields = Fields::default();
        describe(thing, &self.clock, &mut fields);
        Ok(fields.write(&mut self.out, self.width)?)
    }

    pub(crate) fn say(&mut self, text: Cell) -> Result {
        Ok(write_wrapped(&mut self.out, &text, 0, self.width)?)
    }

    pub(crate) fn write_json(&mut self, data: impl Serialize) -> Result {
        Ok(writeln!(self.out, "{}", json_text(&serde_json::to_string_pretty(&data)?))?)
    }

    /// A [hint](Self::hint) that ends in a command.
    pub(crate) fn suggest(&mut self, text: impl Display) -> Result {
        self.hint(format!("{text}{}", self.store_options))
    }

    /// A remark for the person, which is no part of the result. It is never wrapped, because it
    /// may hold a command to copy.
    pub(crate) fn hint(&mut self, text: impl Display) -> Result {
        self.out.flush()?;
        // The result stands, whether or not anyone hears this.
        let _ = writeln!(anstream::stderr(), "{}", Cell::new(text).dim());
        Ok(())
    }
}

/// JSON allows some characters in strings that would steer a terminal. This escapes them too.
pub(crate) fn json_text(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for c in json.chars() {
        match c > '~' && terminal::steers(c) {
            true => text.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => text.push(c),
        }
    }
    text
}

/// The name under which changes are recorded. It is a courtesy to colleagues, and proves nothing.
fn operator() -> String {
    let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let account = || Some(User::from_uid(Uid::current()).ok()??.name);
    (set("CAMPANILE_OPERATOR").or_else(|| set("SUDO_USER")).or_else(account))
        .unwrap_or_else(|| format!("uid {}", Uid::current()))
}
