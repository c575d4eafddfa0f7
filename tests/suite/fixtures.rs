//! The fixtures do what other tests rely on.

use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use campanile_tests::{Backend, Faketime, Relay, Server, eventually, on_backends};
use sqlx::{Connection, MySqlConnection, PgConnection};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Instant, timeout};

on_backends! {
    #[on(sqlite, postgres, mysql)]
    async fn each_database_starts_empty(backend: Backend) {
        for _ in 0..2 {
            backend.database().await.execute("CREATE TABLE only_once (n INT)").await;
        }
    }

    #[on(postgres, mysql)]
    async fn a_private_server_keeps_its_data_through_a_crash_and_a_restart(backend: Backend) {
        let server = Server::private(backend).await;
        let database = server.database().await;
        database.execute("CREATE TABLE kept (n INT)").await;
        server.crash().await;
        let refusal = TcpStream::connect(("127.0.0.1", server.port())).await.unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::ConnectionRefused);
        server.start().await;
        server.restart().await;
        database.execute("DROP TABLE kept").await;
    }

    #[on(postgres, mysql)]
    async fn a_commit_whose_reply_is_dropped_has_happened(backend: Backend) {
        let database = backend.database().await;
        database.execute("CREATE TABLE t (n INT)").await;
        let (relay, relayed) = database.relayed();
        relay.drop_commit_reply();
        macro_rules! check {
            ($connection:ty) => {{
                let mut connection = <$connection>::connect(&relayed.url()).await.unwrap();
                let mut transaction = connection.begin().await.unwrap();
                sqlx::raw_sql("INSERT INTO t VALUES (7)").execute(&mut *transaction).await.unwrap();
                transaction.commit().await.unwrap_err();
                let mut connection = <$connection>::connect(&relayed.url()).await.unwrap();
                let n = sqlx::query_scalar::<_, i32>("SELECT n FROM t").fetch_one(&mut connection);
                assert_eq!(n.await.unwrap(), 7);
            }};
        }
        if backend == Backend::Postgres { check!(PgConnection) } else { check!(MySqlConnection) }
    }
}

#[tokio::test]
async fn pgbouncer_leads_to_the_same_database() {
    let database = Backend::Postgres.database().await;
    let settings = ["ignore_startup_parameters = extra_float_digits"];
    let (pgbouncer, pooled) = database.pooled(&settings).await;
    pgbouncer.restart().await;
    pooled.execute("CREATE TABLE t (n INT)").await;
    database.execute("DROP TABLE t").await;
}

/// Runs itself as a second process, which starts a server and is then killed.
#[tokio::test]
async fn a_killed_test_process_leaves_no_server_or_folder() {
    const VICTIM: &str = "CAMPANILE_TEST_VICTIM";
    if std::env::var_os(VICTIM).is_some() {
        let url = Backend::Postgres.database().await.url();
        let mut connection = PgConnection::connect(&url).await.unwrap();
        let show = sqlx::query_scalar::<_, String>("SHOW data_directory");
        eprintln!("{}", show.fetch_one(&mut connection).await.unwrap());
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        return;
    }
    let mut victim = Command::new(std::env::current_exe().unwrap())
        .args(["a_killed_test_process_leaves_no_server_or_folder", "--nocapture"])
        .env(VICTIM, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let data = BufReader::new(victim.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let data = Path::new(&data);
    let pid_file = std::fs::read_to_string(data.join("postmaster.pid")).unwrap();
    let process = Path::new("/proc").join(pid_file.lines().next().unwrap());
    assert!(process.exists());

    victim.kill().unwrap();
    victim.wait().unwrap();
    eventually("the server to end", async || !process.exists()).await;
    eventually("its folder to go", async || !data.parent().unwrap().exists()).await;
}

#[test]
fn faketime_sets_the_clock_and_a_killed_process_leaves_no_shared_memory() {
    let (faketime, mut shell) = (Faketime::start(), Command::new("sh"));
    shell.args(["-c", "date +%Y; cat /proc/$$/maps; kill -9 $$"]);
    let said = faketime.preload(&mut shell).env("FAKETIME", "2001-06-01 00:00:00").output();
    let said = String::from_utf8(said.unwrap().stdout).unwrap();
    assert!(said.starts_with("2001\n"), "{said}");

    let shared = said.split_whitespace().find(|word| word.starts_with("/dev/shm/faketime_shm_"));
    let shared = shared.expect("the library maps its shared memory");
    let files = [shared.into(), shared.replace("faketime_shm", "sem.faketime_sem")];
    assert!(files.iter().all(|file| Path::new(file).exists()), "{files:?}");
    drop(faketime);
    assert!(!files.iter().any(|file| Path::new(file).exists()), "{files:?}");
}

async fn relay_to_an_echo() -> Relay {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relay = Relay::to(listener.local_addr().unwrap().port());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut from, mut to) = stream.into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from, &mut to).await });
        }
    });
    relay
}

async fn dial(relay: &Relay) -> std::io::Result<TcpStream> {
    let mut stream = TcpStream::connect(("127.0.0.1", relay.port())).await?;
    echo(&mut stream).await?;
    Ok(stream)
}

async fn echo(stream: &mut TcpStream) -> std::io::Result<u8> {
    stream.write_u8(7).await?;
    stream.read_u8().await
}

const A_WHILE: Duration = Duration::from_millis(50);

#[tokio::test]
async fn a_relay_cuts_and_refuses_until_healed() {
    let relay = relay_to_an_echo().await;
    let mut stream = dial(&relay).await.unwrap();
    relay.cut();
    echo(&mut stream).await.unwrap_err();

    let mut stream = dial(&relay).await.unwrap();
    relay.refuse();
    echo(&mut stream).await.unwrap_err();
    eventually("a refusal", async || {
        dial(&relay).await.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
    })
    .await;
    relay.heal();
    dial(&relay).await.unwrap();
}

#[tokio::test]
async fn a_stalled_relay_delivers_when_healed() {
    let relay = relay_to_an_echo().await;
    let mut stream = dial(&relay).await.unwrap();
    relay.stall();
    timeout(A_WHILE, echo(&mut stream)).await.unwrap_err();
    relay.heal();
    assert_eq!(stream.read_u8().await.unwrap(), 7);
}

#[tokio::test]
async fn a_relay_swallows_only_existing_connections() {
    let relay = relay_to_an_echo().await;
    let mut stream = dial(&relay).await.unwrap();
    relay.swallow();
    dial(&relay).await.unwrap();
    timeout(A_WHILE, echo(&mut stream)).await.unwrap_err();
}

#[tokio::test]
async fn a_relay_delays_both_directions() {
    let relay = relay_to_an_echo().await;
    relay.delay(A_WHILE);
    let start = Instant::now();
    dial(&relay).await.unwrap();
    assert!(start.elapsed() >= 2 * A_WHILE);
}

#[tokio::test]
async fn a_relay_drops_the_connection_at_the_nth_message() {
    let relay = relay_to_an_echo().await;
    for arm in [Relay::drop_message, Relay::drop_reply] {
        let mut stream = dial(&relay).await.unwrap();
        arm(&relay, 2);
        echo(&mut stream).await.unwrap();
        assert!(relay.is_armed());
        echo(&mut stream).await.unwrap_err();
        assert!(!relay.is_armed());
    }
    assert_eq!((relay.connections(), relay.messages()), (2, 6));
}
