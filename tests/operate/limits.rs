//! Rates and keys, from the command line and in a jobs file.

use insta::assert_snapshot;

use crate::desk::Desk;

#[test]
fn rates_and_keys_are_set_listed_and_refused() {
    let desk = Desk::new();
    let job = "[jobs.a]\ncommand = 'true'\nkeys.host = 'db1'\n";
    let good =
        "groups.a.rate = '50/s'\nkinds.http.limit = 1\nkeys.host = { limit = 2, fair = true }";
    desk.sandbox.write("good.toml", format!("{good}\n{job}"));
    desk.sandbox.write("rate.toml", format!("groups.a.rate = '50'\n{job}"));
    desk.sandbox.write("key.toml", format!("keys.host.limit_per_node = 1\n{job}"));
    desk.type_in(
        "campanile limits set key/tenant --cluster 3 --fair
         campanile limits set kind/receipt --rate 1000/15m
         campanile limits set payments --rate 0/s
         campanile limits set payments --fair
         campanile limits list
         campanile enqueue receipt --with-key tenant=acme --strict-order >/dev/null 2>&1
         campanile queues list
         campanile limits lift key/tenant
         campanile check good.toml >/dev/null
         campanile check rate.toml
         campanile check key.toml",
    );
    assert_snapshot!(desk.transcript());
}

#[test]
fn waiting_jobs_are_paused_by_kind_and_changed_in_bulk() {
    let desk = Desk::new();
    desk.quietly("seq 12 | campanile enqueue receipt --from - --with-key tenant=acme");
    desk.quietly("campanile enqueue receipt; campanile enqueue report");
    // A command changes only what was enqueued before it, which a clock that stands still leaves open.
    desk.pass(60);
    desk.type_in(
        "campanile pause --kind receipt --reason 'new template'
         campanile pauses list
         campanile resume --kind receipt
         campanile jobs cancel 2>&1 | head -2
         campanile jobs prioritize 1 2>&1 | head -1
         campanile jobs cancel --with-key tenant
         campanile jobs cancel --search '' --yes 2>&1 | head -1
         campanile jobs cancel --with-key tenant=acme 2>&1 | grep -v receipt/
         campanile jobs prioritize -5 --kind receipt --yes
         campanile jobs cancel --with-key tenant=acme --yes
         campanile jobs cancel --all --yes --json",
    );
    assert_snapshot!(desk.transcript());
}
