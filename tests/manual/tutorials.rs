//! The two tutorials, followed from their first block to their last.

use std::env;
use std::os::unix::fs::symlink;

use campanile_tests::{Backend, Port};

use crate::page::{Page, root};
use crate::terminal::Terminal;

/// The server that the tutorials assume for their last step.
const POSTGRES: &str = "postgres://localhost/campanile";

/// A real build would compile every dependency again, with other features. So this checks that the
/// reader's files are those of a program which was built with the tests, and delivers that program.
const BUILT_BEFORE: &str = r#"
    cargo() {
        [[ $1 == build ]] || { command cargo "$@"; return; }
        local sources=../campanile/tests/manual/tutorial module program
        for module in $(sed -n 's/^mod \(.*\);$/\1/p' src/main.rs); do
            diff "src/$module.rs" "$sources/$module.rs"
        done
        mkdir -p target/debug
        for program in first second; do
            if cmp -s src/main.rs "$sources/$program.rs"; then
                ln -sf ~/bin/$program target/debug/reports
                return
            fi
        done
        echo "src/main.rs is none of the programs in $sources" && false
    }
"#;

/// A terminal beside the checkout, in which cargo works.
async fn beside_the_checkout() -> Terminal {
    let mut terminal = Terminal::open().await;
    symlink(root(), terminal.sandbox.path("campanile")).unwrap();
    for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        let folder = env::var_os(name).map_or(env::home_dir().unwrap().join(usual), Into::into);
        terminal.run(&format!("export {name}='{}'", folder.display())).await;
    }
    terminal
}

#[tokio::test]
async fn the_library_tutorial_ends_in_a_service_that_survives_a_kill() {
    let (mut terminal, database) =
        (beside_the_checkout().await, Backend::Postgres.database().await);
    symlink(env!("CARGO_BIN_EXE_tutorial-first"), terminal.sandbox.path("bin/first")).unwrap();
    symlink(env!("CARGO_BIN_EXE_tutorial-second"), terminal.sandbox.path("bin/second")).unwrap();
    terminal.run(BUILT_BEFORE).await;
    let page = Page::named("tutorial-library");
    terminal.follow(&page, |block| block.replace(POSTGRES, &database.url())).await;
}

#[tokio::test]
async fn the_daemon_tutorial_ends_in_a_cluster_with_alerts() {
    let (database, port) = (Backend::Postgres.database().await, Port::reserve());
    let address = format!("127.0.0.1:{}", port.number());
    let localize =
        |block: &str| block.replace("127.0.0.1:8080", &address).replace(POSTGRES, &database.url());
    Terminal::open().await.follow(&Page::named("tutorial-daemon"), localize).await;
}
