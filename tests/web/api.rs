//! What the API does for those it lets in.

use campanile::store::{Access, Changes, JobStore, Page, PageId};
use campanile::{Timestamp, Trigger};
use campanile_store_ram::RamStore;
use campanile_tests::{Backend, eventually, on_backends};
use serde_json::{Value, json};

use crate::site::{Endless, Flaky, Http, Reply, Site, TOKEN, YEARLY, assert_has, encode};

const AWKWARD: &str = "ops/a b/../ü?#%+&@1";

on_backends! {
    async fn a_trigger_with_an_awkward_key_is_added_changed_run_and_deleted(backend: Backend) {
        let database = backend.database().await;
        let site = Site::on(database.store().await, "").await;
        let (http, path) = (&site.http, format!("/api/triggers/{}", encode(AWKWARD)));
        let timing = json!({"schedule": {"cron": YEARLY}});
        let new = json!({"key": AWKWARD, "kind": "flaky", "args": "boom", "timing": timing});
        assert_eq!(http.send("POST /api/triggers", &new).await.json(201)["key"], AWKWARD);
        assert_has(&http.send("POST /api/triggers", &new).await.problem(409), "already exists");

        let timing = json!({"schedule": {"every": {"interval": "9d"}}, "zone": "Asia/Tokyo"});
        http.send(&format!("PUT {path}/timing"), timing).await.expect(204);
        http.send(&format!("POST {path}/pause"), json!({"reason": "why"})).await.expect(204);
        let brief = json!({"reason": "other", "lasting": "1s"});
        let kept = http.send(&format!("POST {path}/pause"), brief).await.json(200);
        assert_eq!([&kept["change"], &kept["pause"]["reason"]], ["kept", "why"]);
        let brief = json!({"lasting": "1h", "replace": true});
        http.send(&format!("POST {path}/pause"), brief).await.expect(204);
        let trigger = http.json(&path).await;
        assert!(trigger["pause"]["until"].is_string());
        assert_eq!(trigger["timing"]["zone"], "Asia/Tokyo");
        assert_eq!([&trigger["state"], &trigger["pause"]["reason"]], ["paused", "why"]);

        http.send(&format!("POST {path}/run"), json!({"args": "bang"})).await.expect(202);
        let failures = format!("/api/runs?failed=true&job={}", encode(AWKWARD));
        let run = eventually("a run", async || http.json(&failures).await.get(0).cloned()).await;
        let run = http.json(&format!("/api/runs/{}", encode(run["id"].as_str().unwrap()))).await;
        assert_eq!([&run["error"], &run["output"]], ["bang", "output of bang"]);

        assert_eq!(http.call(&format!("POST {path}/resume")).await.json(200)["resumed"], true);
        http.call(&format!("DELETE {path}")).await.expect(204);
        http.call(&format!("GET {path}")).await.problem(404);
        let actions = http.json("/api/actions").await;
        let by_api = actions.as_array().unwrap().iter().filter(|action| action["by"] == "api");
        let verbs: Vec<_> = by_api.map(|action| &action["verb"]).collect();
        assert_eq!(verbs, ["delete", "resume", "run", "pause", "pause", "pause", "reschedule", "store"]);
    }

    async fn no_filter_or_key_makes_a_server_error(backend: Backend) {
        let database = backend.database().await;
        let site = Site::on(database.store().await, "").await;
        let document = site.http.json("/api/openapi.json").await;
        for (path, item) in document["paths"].as_object().unwrap() {
            for parameter in item["get"]["parameters"].as_array().into_iter().flatten() {
                let name = parameter["name"].as_str().unwrap();
                for value in ["%00", "%00@1", "%F4%8F%BF%BF", "0", "4294967295", &"x".repeat(3000)] {
                    let path = match parameter["in"] == "path" {
                        true => path.replace(&format!("{{{name}}}"), value),
                        false => format!("{}?{name}={value}", path.replace("{key}", "declared")),
                    };
                    let reply = site.http.call(&format!("GET {path}")).await;
                    assert!(reply.status < 500, "{path:.80}: {}", reply.text);
                }
            }
        }
    }
}

#[tokio::test]
async fn links_lead_through_a_filtered_listing_under_a_prefix() {
    let site = Site::on(RamStore::new(), "/ops/cron").await;
    let keys: Vec<_> = (0..7).map(|n| format!("a&b/{n} ü")).collect();
    let triggers = keys.iter().map(|key| Trigger::cron(key, YEARLY, Endless));
    site.client().add_all(triggers).await.unwrap();

    let (mut next, mut seen) = (Some("/api/triggers?limit=3&group=a%26b".to_owned()), Vec::new());
    while let Some(path) = next {
        let reply = site.http.call(&format!("GET {path}")).await;
        let link = reply.header("link").strip_suffix(">; rel=\"next\"");
        next = link.map(|link| link.strip_prefix("</ops/cron").unwrap().into());
        let Value::Array(page) = reply.json(200) else { panic!("not an array") };
        assert!(page.len() <= 3);
        seen.extend(page.iter().map(|trigger| trigger["key"].as_str().unwrap().to_owned()));
    }
    assert_eq!(seen, keys);
}

#[tokio::test]
async fn a_header_counts_what_a_listing_cannot_read() {
    let store = RamStore::new();
    let site = Site::on(store.clone(), "").await;
    site.failing_trigger("job", "boom").await;
    assert_eq!(site.http.call("GET /api/runs").await.header("Campanile-Unreadable"), "");

    let damaged = |serial| Page {
        id: PageId { at: Timestamp::UNIX_EPOCH, serial },
        job_hash: Page::SEVERAL_JOBS,
        source: 0,
        covers_from: Timestamp::UNIX_EPOCH,
        covers_until: Timestamp::UNIX_EPOCH,
        troubled: false,
        fingerprints: [].into(),
        runs: 1,
        held_until: Timestamp::now() + std::time::Duration::from_hours(1),
        summary: [0xff; 8].into(),
        details: [].into(),
    };
    let changes = Changes { add_pages: vec![damaged(1), damaged(2)], ..Changes::default() };
    store.begin("default", Access::Write).await.unwrap().commit(&changes).await.unwrap();
    let reply = site.http.call("GET /api/runs").await;
    assert_eq!(reply.header("Campanile-Unreadable"), "2");
    assert_eq!(reply.json(200)[0]["error"], "boom");
}

#[tokio::test]
async fn a_header_says_where_an_agenda_was_cut_off() {
    let site = Site::start().await;
    let hourly = Trigger::cron("far/hourly", "@hourly", Endless).start("2100-01-01T00:00:00Z");
    site.client().add(hourly).await.unwrap();
    for (limit, cut_at) in [(3, "2100-01-01T03:00:00Z"), (6, "")] {
        let line = format!("GET /api/agenda?group=far&until=2100-01-01T05:30:00Z&limit={limit}");
        let reply = site.http.call(&line).await;
        assert_eq!(reply.header("Campanile-Truncated-At"), cut_at);
        assert_eq!(reply.json(200).as_array().unwrap().len(), limit);
    }
}

#[tokio::test]
async fn an_idempotency_key_enqueues_once() {
    let site = Site::start().await;
    site.mend();
    let enqueue = |key| {
        let request = site.http.request("POST /api/enqueue").bearer_auth(TOKEN);
        Reply::to(request.header("Idempotency-Key", key).body(r#"{"kind": "flaky", "args": "x"}"#))
    };
    let (first, again) = (enqueue("order-7").await.json(201), enqueue("order-7").await.json(200));
    assert_eq!((&again["key"], &again["duplicate"]), (&first["key"], &json!(true)));
    assert_ne!(enqueue("order-8").await.json(201)["key"], first["key"]);
    let job = |key| json!({"kind": "flaky", "args": "x", "unique_key": key});
    let batch = json!({"jobs": [job("order-7"), job("order-9")]});
    let batch = site.http.send("POST /api/enqueue/batch", batch).await.json(200);
    assert_eq!([&batch[0]["duplicate"], &batch[1]["duplicate"]], [true, false]);
    let path = format!("/api/jobs/{}", encode(first["key"].as_str().unwrap()));
    eventually("success", async || site.http.json(&path).await["state"] == "succeeded").await;
}

#[tokio::test]
async fn an_idempotency_key_belongs_to_one_kind_and_a_cancel_frees_it() {
    let Site { http, node: _node, .. } = Site::start().await;
    let job = |kind| json!({"kind": kind, "delay": "1h", "unique_key": "order-7"});
    let first = http.send("POST /api/enqueue", job("endless")).await.json(201);
    http.send("POST /api/enqueue", job("payout")).await.expect(201);
    let cancel = format!("POST /api/jobs/{}/cancel", encode(first["key"].as_str().unwrap()));
    http.send(&cancel, json!({})).await.expect(200);
    http.send("POST /api/enqueue", job("endless")).await.expect(201);
    http.send("POST /api/enqueue", job("payout")).await.expect(200);
}

#[tokio::test]
async fn a_job_has_its_kinds_options_but_for_those_that_it_is_given() {
    let Site { http, node: _node, .. } = Site::start().await;
    let job = json!({"kind": "payout", "delay": "1h", "retries": 2});
    let key = http.send("POST /api/enqueue", job).await.json(201)["key"].clone();
    let job = http.json(&format!("/api/jobs/{}", encode(key.as_str().unwrap()))).await;
    assert_eq!(job["options"], json!({"overlap": "skip", "retries": 2, "rerun": false}));

    let job = json!({"key": "job", "kind": "payout", "options": {"overlap": "wait"}});
    let job = http.send("POST /api/jobs", job).await.json(201);
    assert_eq!(job["options"], json!({"retries": 0, "rerun": false}));
    let timing = json!({"schedule": {"every": {"interval": "9d"}}});
    let trigger = json!({"key": "brought", "kind": "payout", "timing": timing});
    http.send("POST /api/triggers", trigger).await.expect(201);
    assert_eq!(http.json("/api/jobs/brought").await["options"]["overlap"], "skip");
    let wrong = json!({"key": "wrong", "kind": "payout", "options": {"retries": "many"}});
    assert_has(&http.send("POST /api/jobs", wrong).await.problem(422), "retries");
}

#[tokio::test]
async fn dead_letters_are_settled_by_id_or_by_filter_and_never_by_a_typo() {
    let site = Site::start().await;
    let mut ids = Vec::new();
    for error in ["one", "two", "smtp down", "smtp slow"] {
        ids.push(site.dead_letter(error).await.id);
    }
    site.mend();
    let settle =
        async |verb, body| site.http.send(&format!("POST /api/dead-letters/{verb}"), body).await;
    assert_has(
        &settle("discard", json!({"matching": {"serach": "x"}})).await.problem(422),
        "serach",
    );
    settle("discard", json!({})).await.problem(422);
    assert_eq!(site.dead_letters().await, 4);

    assert_eq!(
        settle("retry", json!({"matching": {"search": "smtp"}})).await.json(200)["count"],
        2
    );
    assert_eq!(settle("discard", json!({"ids": [ids[0]]})).await.json(200)["count"], 1);
    site.http.call(&format!("POST /api/dead-letters/{}/retry", encode(&ids[1]))).await.expect(204);
    assert_eq!(site.http.json("/api/dead-letters").await, json!([]));
}

#[tokio::test]
async fn a_run_is_followed_and_cancelled_and_its_node_drained() {
    let Site { node, http, .. } = Site::start().await;
    http.send("POST /api/jobs", json!({"key": "long", "kind": "endless"})).await.expect(201);
    http.call("POST /api/jobs/long/run").await.expect(202);
    let run = eventually("progress", async || {
        http.json("/api/runs?job=long").await.get(0).filter(|r| r["progress"]["done"] == 3).cloned()
    })
    .await;
    http.call("POST /api/nodes/alpha/drain").await.expect(204);
    eventually("unreadiness", async || http.call("GET /readyz").await.status == 503).await;
    http.call("GET /healthz").await.expect(200);

    let run = format!("/api/runs/{}", run["id"].as_str().unwrap());
    http.call(&format!("POST {run}/cancel")).await.expect(204);
    node.stopped().await.unwrap();
    assert_eq!(http.json(&format!("{run}/output")).await["outcome"], "cancelled");
}

#[tokio::test]
async fn schedules_move_between_stores_with_their_calendars_limits_and_pauses() {
    let (from, to) = (Site::start().await, Site::start().await);
    let weekends = json!({"excludes": {"weekly": "SAT,SUN"}});
    from.http.send("PUT /api/calendars/weekends", weekends).await.expect(204);
    from.http.send("PUT /api/groups/ops/limit", json!({"cluster": 2})).await.expect(204);
    from.http.send("POST /api/groups/ops/pause", json!({"lasting": "2h"})).await.expect(204);
    let daily = Trigger::cron("ops/daily", "@daily", Flaky("x".into())).calendar("weekends");
    from.client().add(daily).await.unwrap();
    let week =
        json!({"from": "2026-03-02T00:00:00Z", "until": "2026-03-08T23:00:00Z", "preview": true});
    let backfill = from.http.send("POST /api/triggers/ops%2Fdaily/backfill", week).await;
    let preview = backfill.json(200);
    assert_eq!(preview["count"], 5);
    let confirm = async |until| {
        let range =
            json!({"from": "2026-03-02T00:00:00Z", "until": until, "token": preview["token"]});
        from.http.send("POST /api/triggers/ops%2Fdaily/backfill", range).await
    };
    assert_has(&confirm("2026-03-09T23:00:00Z").await.problem(409), "previewed");
    assert_eq!(confirm("2026-03-08T23:00:00Z").await.json(200), preview);

    to.http.send("POST /api/import", from.http.json("/api/export").await).await.expect(200);
    assert_eq!(to.http.json("/api/triggers?calendar=weekends").await[0]["state"], "paused");
    assert_eq!(to.http.json("/api/limits").await[0]["limit"]["cluster"], 2);
    assert_has(&to.http.call("DELETE /api/calendars/weekends").await.problem(409), "in use");
}

#[tokio::test]
async fn mistakes_are_problems_that_name_their_cause() {
    let site = Site::start().await;
    let timing = |cron| json!({"schedule": {"cron": cron}}).to_string();
    for (line, body, status, cause) in [
        ("GET /api/nothing", "", 404, "openapi.json"),
        ("PATCH /api/triggers", "", 405, "PATCH"),
        ("GET /api/triggers?stat=paused", "", 422, "\"stat\""),
        ("GET /api/triggers?state=asleep", "", 422, "asleep"),
        ("GET /api/triggers?limit=-1", "", 422, "limit"),
        ("GET /api/triggers/absent", "", 404, "absent"),
        ("GET /api/runs/no-number", "", 422, "JOB@NUMBER"),
        ("POST /api/enqueue", "{", 422, "EOF"),
        ("POST /api/enqueue", "[]", 422, "object"),
        ("POST /api/enqueue", r#"{"kind": "a", "dealy": "1s"}"#, 422, "dealy"),
        ("PUT /api/groups/ops/limit", r#"{"clustre": 2}"#, 422, "clustre"),
        ("PUT /api/retention", r#"{"aeg": "90d"}"#, 422, "aeg"),
        ("PUT /api/groups/ops/limit", "", 422, "object"),
        ("POST /api/pause", r#"{"lasting": "soon"}"#, 422, "soon"),
        ("PUT /api/triggers/declared/timing", &timing("61 * * * *"), 422, "61"),
        ("PUT /api/triggers/declared/timing", &timing("1 * * * *"), 409, "alpha"),
    ] {
        assert_has(&site.http.send(line, body).await.problem(status), cause);
    }
}

#[tokio::test]
async fn an_expression_is_converted_and_numbered_weekdays_are_named_back() {
    let site = Site::start().await;
    let (http, spring) = (&site.http, "0 0 9 ? * 1-5");
    let path = |tool| format!("/api/cron/convert?from={tool}&expression={}", encode(spring));
    assert_eq!(http.json(&path("spring")).await["expressions"], json!(["0 0 9 ? * MON-FRI"]));
    assert!(http.call(&format!("GET {}", path("kubernetes"))).await.text.contains("5 fields"));

    let timing = json!({"schedule": {"cron": spring}});
    let new = json!({"key": "numbered", "kind": "flaky", "timing": timing});
    let added = http.send("POST /api/triggers", &new).await.expect(201);
    let changed = http.send("PUT /api/triggers/numbered/timing", &timing).await.expect(204);
    for reply in [added, changed] {
        assert_has(reply.header("campanile-note"), "means Sunday to Thursday");
    }
}

#[tokio::test]
async fn a_validator_accepts_the_document() {
    let document = Site::start().await.http.json("/api/openapi.json").await;
    campanile_tests::python(&["-m", "openapi_spec_validator", "-"], &document.to_string());

    let backoff = &document["components"]["schemas"]["Backoff"]["properties"];
    for (field, usual) in json!(campanile::Backoff::default()).as_object().unwrap() {
        assert_eq!(&backoff[field]["default"], usual);
    }
}

#[tokio::test]
async fn the_document_defines_every_schema_that_it_names() {
    let document = Site::start().await.http.json("/api/openapi.json").await;
    let text = document.to_string();
    let named: Vec<_> =
        text.split("\"$ref\":\"#").skip(1).map(|r| r.split('"').next().unwrap()).collect();
    assert!(named.len() > 100);
    let missing: Vec<_> = named.iter().filter(|path| document.pointer(path).is_none()).collect();
    assert!(missing.is_empty(), "{missing:?}");
    let json = document["components"]["schemas"]["Json"]["type"].as_array().unwrap();
    assert!(!json.contains(&"null".into()), "an optional field's oneOf would fit twice");
}

#[tokio::test]
async fn a_store_that_is_away_is_a_503_until_it_returns() {
    let (relay, database) = Backend::Postgres.database().await.relayed();
    let client = campanile::Client::new(database.store().await);
    let http =
        Http::serve(campanile_web::Web::new(client, crate::site::tokens()).router(), "").await;
    eventually("readiness", async || http.call("GET /readyz").await.status == 200).await;

    relay.refuse();
    relay.cut();
    assert_has(&http.call("GET /api/nodes").await.problem(503), "store cannot be reached");
    assert_has(&http.call("GET /triggers").await.expect(503).text, "store cannot be reached");
    eventually("unreadiness", async || http.call("GET /readyz").await.status == 503).await;
    http.call("GET /healthz").await.expect(200);

    relay.heal();
    eventually("readiness", async || http.call("GET /readyz").await.status == 200).await;
    http.call("GET /triggers").await.expect(200);
}

#[tokio::test]
async fn a_holiday_file_moves_the_fires_of_a_rule() {
    let site = Site::start().await;
    let ics = "BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:21000101\nEND:VEVENT\nEND:VCALENDAR";
    let put = async |body| site.http.send("PUT /api/calendars/closed/ics", body).await;
    assert_has(&put(json!({"ics": ics, "matching": ["x"]})).await.problem(422), "the filter");
    put(json!({"ics": ics})).await.expect(204);
    let timing = json!({
        "schedule": {"rrule": "FREQ=YEARLY"},
        "start": "2100-01-01T09:00:00Z",
        "calendar": "closed",
        "if_excluded": "next",
    });
    let new = json!({"key": "yearly", "kind": "endless", "timing": timing});
    site.http.send("POST /api/triggers", new).await.expect(201);
    let first = site.http.json("/api/triggers/yearly").await["coming"][0].take();
    assert_eq!([&first["at"], &first["nominal"]], ["2100-01-02T09:00:00Z", "2100-01-01T09:00:00Z"]);
}

#[tokio::test]
async fn history_is_selected_and_its_retention_set() {
    let site = Site::on(RamStore::new(), "").await;
    site.failing_trigger("ops/job", "boom").await;
    let selections = [("group=ops", true), ("group=other", false), ("kind=other", false)];
    for (query, is_found) in selections {
        assert_eq!(
            site.http.json(&format!("/api/runs?{query}")).await[0]["error"] == "boom",
            is_found
        );
        let page = site.http.call(&format!("GET /runs?{query}")).await;
        assert_eq!(page.text.contains("boom"), is_found, "{query}");
    }
    for (until, is_found) in [("2001-01-01T00:00", false), ("2100-01-01T00:00", true)] {
        let runs = site.http.json(&format!("/api/runs?covering_until={until}Z")).await;
        assert_eq!(runs[0]["error"] == "boom", is_found);
        let page = site.http.call(&format!("GET /runs?from=&until={until}")).await;
        assert_eq!(page.text.contains("boom"), is_found, "{until}");
    }
    let series = site.http.json("/api/series?job=ops/job&buckets=2").await;
    assert!(series["buckets"].as_array().unwrap().iter().any(|bucket| bucket["failures"] == 1));

    site.http.send("PUT /api/retention", json!({"age": "90d"})).await.expect(204);
    let expected = json!({"age": "90d", "records": 1_000_000, "per_job": 20,
        "output_per_run": 10 << 20, "output_total": 1 << 30});
    assert_eq!(site.http.json("/api/retention").await, expected);
}
