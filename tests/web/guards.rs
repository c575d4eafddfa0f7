//! Who is let in, and what is refused.

use axum::Router;
use campanile::Client;
use campanile::inspect::Paging;
use campanile_store_ram::RamStore;
use campanile_tests::{PATIENCE, eventually};
use campanile_web::{Authorization, BadToken, Operator, Tokens, Web};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::pages::{FORMS, PAGES};
use crate::site::{Http, READ_TOKEN, Reply, Site, TOKEN, assert_has, encode};

/// Every operation in the API's own document, like `POST /api/jobs/x/run`.
async fn operations(http: &Http) -> Vec<String> {
    let mut lines = Vec::new();
    for (path, item) in http.json("/api/openapi.json").await["paths"].as_object().unwrap() {
        let path = path.replace(['{', '}'], "");
        let methods = item.as_object().unwrap().keys();
        lines.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    assert!(lines.len() > 50);
    lines
}

async fn sign_in(http: &Http, form: &str) -> Reply {
    Reply::to(http.request("POST /sign-in").body(form.to_owned())).await
}

async fn session(http: &Http, token: &str) -> String {
    let reply = sign_in(http, &format!("token={token}&name=night+shift")).await.expect(303);
    reply.header("set-cookie").split(';').next().unwrap().into()
}

#[tokio::test]
async fn only_probes_and_the_sign_in_page_need_no_token() {
    let site = Site::start().await;
    let http = &site.http;
    let others = ["GET /metrics", "GET /api/openapi.json", "GET /api/nothing", "PUT /api/status"];
    for line in operations(http).await.iter().map(String::as_str).chain(others) {
        let reply = Reply::to(http.request(line)).await;
        assert_eq!(reply.header("www-authenticate"), "Bearer", "{line}");
        reply.problem(401);
        Reply::to(http.request(line).bearer_auth(&TOKEN[1..])).await.problem(401);
    }
    for path in PAGES.iter().chain(FORMS).chain(&["/nothing"]) {
        for method in ["GET", "POST"] {
            let page = Reply::to(http.request(&format!("{method} {path}"))).await.expect(401).text;
            assert!(page.contains("name=\"token\"") && !page.contains("alpha"), "{path}: {page}");
        }
    }
    for path in ["/healthz", "/readyz", "/sign-in", "/assets/dashboard.css", "/assets/dashboard.js"]
    {
        Reply::to(http.request(&format!("GET {path}"))).await.expect(200);
    }
}

#[tokio::test]
async fn the_read_only_token_changes_nothing() {
    let site = Site::start().await;
    let (http, cookie) = (&site.http, session(&site.http, READ_TOKEN).await);
    for line in operations(http).await {
        let status = Reply::to(http.request(&line).bearer_auth(READ_TOKEN)).await.status;
        assert_eq!(status == 403, !line.starts_with("GET"), "{line}: {status}");
    }
    for path in FORMS {
        let request = http.request(&format!("POST {path}")).header("cookie", &cookie);
        Reply::to(request.body("all=true")).await.expect(403);
    }
    let page = Reply::to(http.request("GET /triggers").header("cookie", &cookie)).await.expect(200);
    assert!(page.text.contains("declared") && !page.text.contains("/do/"));
}

#[tokio::test]
async fn a_session_opens_pages_but_not_the_api_and_holds_no_token() {
    let site = Site::on(RamStore::new(), "/ops").await;
    let http = &site.http;
    assert_eq!(sign_in(http, "token=wrong").await.expect(401).header("set-cookie"), "");
    let over_tls = http
        .request("POST /sign-in")
        .header("origin", http.url.replace("http", "https").replace("/ops", ""));
    let reply = Reply::to(over_tls.body(format!("token={TOKEN}"))).await;
    let cookie = reply.header("set-cookie");
    assert!(
        cookie.ends_with("; Path=/ops; Max-Age=43200; HttpOnly; SameSite=Lax; Secure"),
        "{cookie}"
    );
    assert!(!cookie.contains(TOKEN));

    let cookie = format!("theirs=1; {}", session(http, TOKEN).await);
    Reply::to(http.request("GET /nodes").header("cookie", &cookie)).await.expect(200);
    Reply::to(http.request("GET /api/nodes").header("cookie", &cookie)).await.problem(401);
    assert_has(Reply::to(http.request("POST /sign-out")).await.header("set-cookie"), "Max-Age=0");
}

#[tokio::test]
async fn a_sign_in_leads_only_to_this_site() {
    let site = Site::start().await;
    for (next, expected) in [
        ("/runs?job=a%20b", "/runs?job=a%20b"),
        ("//other.invalid", "/"),
        ("/\\other.invalid", "/"),
        ("/\t/other.invalid", "/"),
        ("https://other.invalid", "/"),
    ] {
        let reply = sign_in(&site.http, &format!("token={TOKEN}&next={}", encode(next))).await;
        assert_eq!(reply.header("location"), expected);
    }
}

#[tokio::test]
async fn another_origin_cannot_act_with_a_session() {
    let site = Site::start().await;
    let (http, cookie) = (&site.http, session(&site.http, TOKEN).await);
    let pause = |name, value| {
        let request = http.request("POST /do/pause").header("cookie", &cookie);
        Reply::to(request.header(name, value).body("all=true"))
    };
    for (name, value) in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        assert_has(&pause(name, value).await.expect(403).text, "another site");
    }
    assert!(site.client().pauses(&Paging::default()).await.unwrap().items.is_empty());

    pause("origin", &http.url).await.expect(303);
    assert_eq!(http.json("/api/pauses").await[0]["by"], "night shift");
}

#[tokio::test]
async fn every_answer_carries_the_security_policy() {
    let site = Site::start().await;
    for line in ["GET /", "GET /nothing", "GET /api/status", "GET /assets/icon.svg", "GET /healthz"]
    {
        for reply in [site.http.call(line).await, Reply::to(site.http.request(line)).await] {
            let policy = reply.header("content-security-policy");
            assert!(
                policy.starts_with("default-src 'none'") && !policy.contains("unsafe"),
                "{line}"
            );
            assert_eq!(reply.header("x-content-type-options"), "nosniff");
        }
    }
}

#[tokio::test]
async fn a_host_decides_who_is_let_in_at_a_path_of_its_own() {
    let authorization =
        Authorization::by_host(|request| match request.headers.get("x-user")?.to_str() {
            Ok("admin") => Some(Operator::new("admin")),
            name => name.ok().map(Operator::read_only),
        });
    let web = Web::new(Client::new(RamStore::new()), authorization).router();
    let http = Http::serve(Router::new().nest("/{tenant}/cron", web), "/acme/cron").await;
    let call = |line, user| Reply::to(http.request(line).header("x-user", user));

    assert!(!http.call("GET ").await.expect(401).text.contains("name=\"token\""));
    call("POST /api/groups/ops/pause", "guest").await.problem(403);
    call("POST /api/groups/ops/pause", "admin").await.expect(204);
    let action = &call("GET /api/actions", "guest").await.json(200)[0];
    assert_eq!([&action["by"], &action["subject"]], ["admin", "group \"ops\""]);
    assert_has(&call("GET ", "guest").await.expect(200).text, "href=\"/acme/cron/triggers\"");
}

#[test]
fn a_token_must_be_usable_and_distinct() {
    assert_eq!(Tokens::new("fifteen-letters").unwrap_err(), BadToken::Malformed);
    assert_eq!(Tokens::new("long enough but blank").unwrap_err(), BadToken::Malformed);
    assert_eq!(Tokens::new(TOKEN).unwrap().read_only(TOKEN).unwrap_err(), BadToken::Reused);
    assert!(!format!("{:?}", Tokens::new(TOKEN)).contains(TOKEN));
}

#[tokio::test]
async fn bodies_and_pages_have_limits() {
    let site = Site::start().await;
    let padded = |size: usize| format!("{{}}{}", " ".repeat(size - 2));
    site.http.send("POST /api/pause", padded(4 << 20)).await.expect(204);
    assert_has(
        &site.http.send("POST /api/pause", padded((4 << 20) + 1)).await.problem(413),
        "4194304",
    );
    let long_head = format!("GET /healthz HTTP/1.1\r\nA: {:a<1$}", "", (64 << 10) - 26);
    assert_has(&last_words(connect(&site.http, &long_head).await).await, "431");
    sign_in(&site.http, &"x".repeat((16 << 10) + 1)).await.expect(413);

    let jobs = (0..1001).map(|_| campanile::Enqueue::of_kind("unknown", ()));
    site.client().enqueue_all(jobs).await.unwrap();
    assert_eq!(site.http.json("/api/jobs?limit=5000").await.as_array().unwrap().len(), 1000);
}

async fn connect(http: &Http, sent: &str) -> TcpStream {
    let mut stream = TcpStream::connect(http.url.trim_start_matches("http://")).await.unwrap();
    stream.write_all(sent.as_bytes()).await.unwrap();
    stream
}

/// What the server says before it hangs up.
async fn last_words(mut stream: TcpStream) -> String {
    let mut said = String::new();
    _ = tokio::time::timeout(PATIENCE, stream.read_to_string(&mut said)).await.expect("a hang-up");
    said
}

#[tokio::test]
async fn slow_clients_are_dropped_and_hold_up_nobody() {
    let site = Site::start().await;
    let half_a_body = format!(
        "POST /api/pause HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 9\r\n\r\n{{"
    );
    let mut slow = Vec::new();
    for sent in ["", "GET / HT", &half_a_body, &half_a_body, &half_a_body] {
        slow.push(connect(&site.http, sent).await);
    }
    site.http.call("GET /api/nodes").await.expect(200);
    assert_has(&last_words(slow.pop().unwrap()).await, "408 Request Timeout");
    for stream in slow {
        last_words(stream).await;
    }
}

#[tokio::test]
async fn connections_past_the_limit_are_closed_until_there_is_room() {
    let site = Site::start().await;
    let mut open = Vec::new();
    for _ in 0..256 {
        open.push(connect(&site.http, "").await);
        tokio::task::yield_now().await;
    }
    let probe = "GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n";
    assert_eq!(last_words(connect(&site.http, probe).await).await, "");
    drop(open);
    eventually("room", async || {
        last_words(connect(&site.http, probe).await).await.contains("200 OK")
    })
    .await;
}
