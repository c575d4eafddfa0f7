//! The files of `deploy/`.

use campanile_tests::{Port, eventually, python};
use rustix::process::Signal;
use serde_json::Value;

use super::sandbox::{AWAIT_GO, BINARY, Ended, Sandbox};

const MANIFEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/kubernetes.yaml");
const UNIT: &str = include_str!("../../../deploy/campanile.service");

#[cfg(target_os = "linux")]
#[test]
fn systemd_finds_no_fault_in_the_unit() {
    let sandbox = Sandbox::new();
    let unit = UNIT.replace("/usr/local/bin/campanile", BINARY);
    sandbox.write("campanile.service", unit);
    let mut verify = sandbox.program("systemd-analyze");
    let ended = Ended::of(verify.args(["verify", "./campanile.service"]));
    // An unknown key or a bad value is only warned of.
    assert!(ended.status == Some(0) && !ended.stderr.contains("campanile"), "{ended:?}");
}

#[test]
fn the_manifest_fits_the_schemas_of_kubernetes() {
    let said = python(&["-m", "kubernetes_validate", "--strict", MANIFEST], "");
    assert_eq!(said.matches(" passed for resource ").count(), 3, "{said}");
}

#[tokio::test]
async fn the_manifests_probes_follow_a_node_that_is_started_as_it_says() {
    let to_json = "import json, sys, yaml; print(json.dumps(list(yaml.safe_load_all(sys.stdin))))";
    let objects = python(&["-c", to_json], &std::fs::read_to_string(MANIFEST).unwrap());
    let objects: Vec<Value> = serde_json::from_str(&objects).unwrap();
    let (files, deployment) = (&objects[0]["data"], &objects[1]["spec"]);
    assert_eq!(deployment["strategy"]["rollingUpdate"]["maxUnavailable"], 0);
    let container = &deployment["template"]["spec"]["containers"][0];

    let long = format!("[jobs.long]\ncommand = '{AWAIT_GO}'\nat_start = true");
    let sandbox = Sandbox::with_jobs(&format!("{}{long}", files["jobs.toml"].as_str().unwrap()));
    let (port, free) = (&container["ports"][0], Port::reserve());
    let ours = format!("127.0.0.1:{}", free.number());
    let mut run = sandbox.command(&[]);
    for argument in container["args"].as_array().unwrap() {
        let argument = argument.as_str().unwrap().replace("/etc/campanile/", "");
        run.arg(argument.replace(&format!("0.0.0.0:{}", port["containerPort"]), &ours));
    }
    for variable in container["env"].as_array().unwrap() {
        let is_store = variable["valueFrom"]["secretKeyRef"]["key"] == "store";
        let value = if is_store { "memory:" } else { "a-token-that-is-long-enough" };
        run.env(variable["name"].as_str().unwrap(), value);
    }
    let mut node = sandbox.start(&mut run).await;
    node.await_log("\"started\"").await;

    let passes = |probe: &str| {
        let get = &container[probe]["httpGet"];
        assert_eq!(get["port"], port["name"]);
        let url = format!("http://{ours}{}", get["path"].as_str().unwrap());
        Ended::of(sandbox.program("curl").args(["--fail", &url])).status == Some(0)
    };
    assert!(["startupProbe", "readinessProbe", "livenessProbe"].into_iter().all(passes));
    node.signal(Signal::TERM);
    eventually("unreadiness", async || !passes("readinessProbe")).await;
    assert!(passes("livenessProbe"));
    sandbox.write("go", "");
    assert_eq!(node.exit_status().await, Some(0));
}
