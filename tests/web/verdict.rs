//! What the API and the dashboard say of a node that died, and of what it left behind.

use std::time::Duration;

use campanile::conformance::behaviour::{Quick, hourly};
use campanile::{Client, Scheduler};
use campanile_store_ram::RamStore;
use campanile_tests::eventually;
use campanile_web::Web;

use crate::site::{Http, assert_has, tokens};

#[tokio::test]
async fn a_dead_node_and_its_unattended_trigger_are_named_and_it_is_pruned_by_name() {
    let store = RamStore::new();
    let node = |name| {
        let node = Scheduler::builder(store.clone(), ()).name(name);
        node.check_in_interval(Duration::from_secs(30)).handle(async |_: Quick, _| Ok(()))
    };
    // Dropping a runtime ends its node without a goodbye.
    let spot = node("spot-7").declare(hourly("backup", Quick));
    let dies = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        drop(runtime.block_on(spot.start()).unwrap());
    });
    dies.join().unwrap();
    let steady = node("steady").start().await.unwrap();
    let is_gone = async || steady.client().node("spot-7").await.unwrap().gone_at.is_some();
    eventually("the death to be noticed", is_gone).await;

    let http = Http::serve(Web::new(Client::new(store.clone()), tokens()).router(), "").await;
    let overview = http.call("GET /").await.expect(200).text;
    for words in ["Something needs attention", "spot-7", "backup", "state=unattended"] {
        assert_has(&overview, words);
    }
    assert_has(&http.call("GET /api/triggers?state=unattended").await.expect(200).text, "backup");
    assert_eq!(http.call("POST /api/prune").await.expect(200).text, "[]");
    let pruned = http.send("POST /api/prune", r#"{"keys":["backup"]}"#).await.expect(200);
    assert_eq!(pruned.text, r#"["backup"]"#);

    let http = Http::serve(Web::new(Client::new(store.clone()), tokens()).router(), "").await;
    let overview = http.call("GET /").await.expect(200).text;
    assert_eq!(http.json("/api/status").await["ok"], true);
    assert_has(&overview, "verdict warn");
    assert_has(&overview, "A node was lost, and the others carry on");
    assert_has(&overview, "spot-7");
    steady.stop().await.unwrap();
}
