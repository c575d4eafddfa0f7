//! How each server is set up, started and stopped.
//!
//! Commits reach the operating system but are not synced: they survive a crash of the server,
//! which is all that a test can cause. TLS is off, so that a relay can read the traffic.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::programs;

pub(super) struct Recipe {
    /// Fills the folder, once.
    pub(super) setup: Option<Invocation>,
    pub(super) serve: Invocation,
    /// What the log says once connections are accepted.
    pub(super) ready: &'static str,
    pub(super) stop_signal: &'static str,
    pub(super) crash_signal: &'static str,
    pub(super) refuses_root: bool,
}

pub(super) struct Invocation {
    pub(super) program: PathBuf,
    pub(super) arguments: Vec<String>,
}

impl Invocation {
    fn new(program: impl Into<PathBuf>, arguments: &[&[&str]]) -> Self {
        let arguments = arguments.concat().into_iter().map(String::from).collect();
        Self { program: program.into(), arguments }
    }
}

pub(super) fn postgres(port: u16, options: &[&str]) -> Recipe {
    let programs = programs::postgres_folder();
    let setup = ["-Ddata", "-Upostgres", "-Atrust", "-EUTF8", "--no-locale", "--no-sync"];
    let serve = [
        "-Ddata",
        &format!("--port={port}"),
        "--listen_addresses=127.0.0.1",
        "--unix_socket_directories=",
        "--max_connections=500",
        "--fsync=off",
    ];
    Recipe {
        setup: Some(Invocation::new(programs.join("initdb"), &[&setup])),
        serve: Invocation::new(programs.join("postgres"), &[&serve, options]),
        // A replica goes on with "read-only connections".
        ready: "ready to accept",
        stop_signal: "INT",
        // Ends every backend with no checkpoint. KILL would leave them and shared memory behind.
        crash_signal: "QUIT",
        refuses_root: true,
    }
}

/// Copies a PostgreSQL server's data, set up to stream from it.
pub(super) fn base_backup(upstream: u16) -> Invocation {
    let from = ["-h127.0.0.1", &format!("-p{upstream}"), "-Upostgres"];
    let how =
        ["-Ddata", "--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"];
    Invocation::new(programs::postgres_folder().join("pg_basebackup"), &[&from, &how])
}

pub(super) fn mysql(folder: &Path, port: u16, options: &[&str]) -> Recipe {
    let server = programs::mysql();
    let version = Command::new(&server).arg("--version").output();
    let version = version.unwrap_or_else(|error| panic!("run {}: {error}", server.display()));
    let is_mariadb = String::from_utf8_lossy(&version.stdout).contains("MariaDB");

    let folder = folder.display();
    let (data, tmp) = (format!("--datadir={folder}/data"), format!("--tmpdir={folder}"));
    let mut common = vec!["--no-defaults", &data, &tmp, "--innodb-flush-log-at-trx-commit=2"];
    if rustix::process::geteuid().is_root() {
        common.push("--user=root");
    }
    let serve = [
        &format!("--port={port}"),
        &format!("--socket={folder}/socket"),
        &format!("--pid-file={folder}/pid"),
        "--bind-address=127.0.0.1",
        "--max-connections=500",
        "--max-connect-errors=1000000",
        "--performance-schema=OFF",
    ];
    let (setup, flavour): (_, &[&str]) = if is_mariadb {
        let install = server.with_file_name("../bin/mariadb-install-db");
        let setup = ["--auth-root-authentication-method=normal", "--skip-test-db"];
        (Invocation::new(install, &[&common, &setup]), &["--skip-ssl", "--debug-no-sync"])
    } else {
        let setup = Invocation::new(&server, &[&common, &["--initialize-insecure"]]);
        (setup, &["--mysqlx=OFF", "--tls-version=", "--sync-binlog=0"])
    };
    Recipe {
        setup: Some(setup),
        serve: Invocation::new(server, &[&common, &serve, flavour, options]),
        ready: "ready for connections",
        stop_signal: "TERM",
        crash_signal: "KILL",
        refuses_root: false,
    }
}

pub(super) fn pgbouncer(folder: &Path, port: u16, upstream: u16, settings: &[&str]) -> Recipe {
    let configuration = [
        "[databases]",
        &format!("* = host=127.0.0.1 port={upstream} user=postgres"),
        "[pgbouncer]",
        "listen_addr = 127.0.0.1",
        &format!("listen_port = {port}"),
        "unix_socket_dir =",
        "auth_type = any",
        "pool_mode = transaction",
        &settings.join("\n"),
        "",
    ];
    fs::write(folder.join("pgbouncer.ini"), configuration.join("\n")).expect("write a file");
    Recipe {
        setup: None,
        serve: Invocation::new(programs::pgbouncer(), &[&["pgbouncer.ini"]]),
        ready: "process up",
        // It has no data to save, and its gentler signals wait for clients in some versions.
        stop_signal: "KILL",
        crash_signal: "KILL",
        refuses_root: true,
    }
}
