//! Shell completions and man pages, made from the same definitions as `--help`.

use std::io::Write;
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    campanile completions bash > ~/.local/share/bash-completion/completions/campanile\n  \
    campanile completions fish > ~/.config/fish/completions/campanile.fish")]
pub(crate) struct CompletionsArgs {
    /// The shell that will read them
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    campanile man | man -l -\n  \
    campanile man --dir /usr/local/share/man/man1")]
pub(crate) struct ManArgs {
    /// Write a page for every command into this folder
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
}

impl CompletionsArgs {
    pub(super) fn execute(self, mut grammar: clap::Command) -> Result {
        // The generator panics if a write fails, as it does on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut grammar, "campanile", &mut script);
        print(&script)
    }
}

impl ManArgs {
    pub(super) fn execute(self, grammar: clap::Command) -> Result {
        let Some(folder) = self.dir else {
            let mut page = Vec::new();
            clap_mangen::Man::new(grammar).render(&mut page)?;
            return print(&page);
        };
        std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(grammar, &folder))
            .map_err(|error| {
                Error::failed(format!("cannot write to {}: {error}", folder.display()))
            })
    }
}

fn print(text: &[u8]) -> Result {
    let mut out = terminal::stdout();
    out.write_all(text)?;
    Ok(out.flush()?)
}
