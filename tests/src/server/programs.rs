//! Finds the servers' programs, or says what to install.

use std::path::PathBuf;
use std::{env, fs};

/// The folder that holds `initdb` and `postgres`.
pub(super) fn postgres_folder() -> PathBuf {
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = debian
        .filter_map(|entry| {
            let major: u32 = entry.file_name().to_str()?.parse().ok()?;
            Some((major, entry.path().join("bin")))
        })
        .filter(|(_, folder)| folder.join("initdb").is_file())
        .max();
    locate("CAMPANILE_TEST_PGBIN", "PostgreSQL", "postgresql", || {
        newest.map(|(_, folder)| folder).or_else(|| Some(on_path("initdb")?.parent()?.into()))
    })
}

/// `mariadbd` or `mysqld`.
pub(super) fn mysql() -> PathBuf {
    locate("CAMPANILE_TEST_MYSQL", "MariaDB or MySQL", "mariadb-server", || {
        on_path("mariadbd").or_else(|| on_path("mysqld"))
    })
}

pub(super) fn pgbouncer() -> PathBuf {
    locate("CAMPANILE_TEST_PGBOUNCER", "PgBouncer", "pgbouncer", || on_path("pgbouncer"))
}

fn locate(
    variable: &str,
    product: &str,
    package: &str,
    search: impl FnOnce() -> Option<PathBuf>,
) -> PathBuf {
    match env::var_os(variable) {
        Some(path) => fs::canonicalize(&path)
            .unwrap_or_else(|error| panic!("{variable} is {}: {error}", path.display())),
        None => search().unwrap_or_else(|| {
            panic!("this test needs {product}: run `apt-get install {package}`, or set {variable}")
        }),
    }
}

/// Looks in `/usr/sbin` too, which Debian leaves off a normal user's path.
fn on_path(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join(program)).find(|file| file.is_file())
}
