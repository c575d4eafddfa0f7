/// Which message to strike at.
pub(super) enum Trap {
    Nth(u64),
    Commit,
}

/// What a sprung trap loses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loss {
    Message,
    Reply,
}

/// Watches the messages of all connections.
#[derive(Default)]
pub(super) struct Traps {
    messages: u64,
    armed: Option<(Trap, Loss)>,
}

impl Traps {
    pub(super) fn arm(&mut self, trap: Trap, loss: Loss) {
        assert!(!matches!(trap, Trap::Nth(0)), "messages are counted from 1");
        self.armed = Some((trap, loss));
    }

    pub(super) fn disarm(&mut self) {
        self.armed = None;
    }

    pub(super) fn is_armed(&self) -> bool {
        self.armed.is_some()
    }

    pub(super) fn messages(&self) -> u64 {
        self.messages
    }

    pub(super) fn inspect(&mut self, message: &[u8]) -> Option<Loss> {
        self.messages += 1;
        let sprung = self.armed.take_if(|(trap, _)| match trap {
            Trap::Nth(left) => {
                *left -= 1;
                *left == 0
            }
            Trap::Commit => commits(message),
        });
        sprung.map(|(_, loss)| loss)
    }
}

/// Looks for `COMMIT`, but not as in `READ COMMITTED` or `autocommit`.
fn commits(message: &[u8]) -> bool {
    let mut words = message.split(|byte| !byte.is_ascii_alphabetic());
    words.any(|word| word == b"COMMIT")
}
