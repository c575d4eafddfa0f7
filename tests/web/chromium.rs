//! Headless Chromium, driven through chromedriver.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use campanile_tests::{Port, eventually};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Mutex, MutexGuard};

use crate::site::{Http, Reply};

/// Ends the whole process group when its input closes, as it does if the test process dies.
const GUARD: &str = "chromedriver --port=$0 >driver.log 2>&1 & read -r _; kill -KILL 0";

/// Several browsers at once would starve a small machine.
static TURN: Mutex<()> = Mutex::const_new(());

pub struct Browser {
    guard: Child,
    session: Http,
    _folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Browser {
    pub async fn open(zone: &str) -> Self {
        let (turn, folder) = (TURN.lock().await, TempDir::new().unwrap());
        let mut shell = Command::new("sh");
        // Left to choose, it takes a port that is free for IPv6 and exits if IPv4 has it in use.
        let reserved = Port::reserve();
        let port = reserved.number().to_string();
        shell
            .args(["-c", GUARD, &port])
            .current_dir(&folder)
            .process_group(0)
            .stdin(Stdio::piped());
        let guard = shell.env("TZ", zone).env("TMPDIR", folder.path()).spawn().unwrap();
        eventually("chromedriver to start", async || {
            let log = std::fs::read_to_string(folder.path().join("driver.log")).unwrap_or_default();
            log.contains("started successfully").then_some(()).ok_or(log)
        })
        .await;

        let mut arguments = vec![
            "--headless",
            "--window-size=1280,500",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        arguments.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        // The tests' own proxy has a certificate that no browser knows.
        let wanted = json!({"acceptInsecureCerts": true, "goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = Http::to(format!("http://127.0.0.1:{port}/session"));
        let mut browser = Self { guard, session, _folder: folder, _turn: turn };
        let opened = browser.command("", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        browser.session.url += &format!("/{}", opened.unwrap()["sessionId"].as_str().unwrap());
        browser
    }

    async fn command(&self, path: &str, body: Value) -> Result<Value, String> {
        let reply =
            Reply::to(self.session.request(&format!("POST {path}")).body(body.to_string())).await;
        if reply.status == 200 { Ok(reply.json(200)["value"].take()) } else { Err(reply.text) }
    }

    pub async fn go(&self, url: &str) {
        self.command("/url", json!({"url": url})).await.unwrap();
    }

    pub async fn resize(&self, width: u32, height: u32) {
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics});
        self.command("/goog/cdp/execute", command).await.unwrap();
    }

    /// The value of a JavaScript expression.
    pub async fn read(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        eventually(expression, async || self.command("/execute/sync", script.clone()).await).await
    }

    /// Waits until the first element that the selector matches shows this text.
    pub async fn sees(&self, selector: &str, text: &str) {
        eventually(&format!("{text:?} in {selector}"), async || {
            let shown =
                self.read(&format!("document.querySelector({selector:?})?.innerText")).await;
            shown.as_str().is_some_and(|shown| shown.contains(text)).then_some(()).ok_or(shown)
        })
        .await;
    }

    /// Waits for the element, and for it to take the action.
    async fn act(&self, using: &str, value: &str, action: &str, body: Value) {
        eventually(&format!("{action} on {value}"), async || {
            let found = self.command("/element", json!({"using": using, "value": value})).await?;
            let id = found.as_object().and_then(|found| found.values().next()?.as_str()).unwrap();
            self.command(&format!("/element/{id}/{action}"), body.clone()).await
        })
        .await;
    }

    pub async fn click(&self, selector: &str) {
        self.act("css selector", selector, "click", json!({})).await;
    }

    pub async fn follow(&self, link: &str) {
        self.act("link text", link, "click", json!({})).await;
    }

    pub async fn fill(&self, selector: &str, text: &str) {
        self.act("css selector", selector, "clear", json!({})).await;
        self.act("css selector", selector, "value", json!({"text": text})).await;
    }

    /// Types at whatever has the focus.
    pub async fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|way| json!({"type": way, "value": key})));
        let keyboard =
            json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.command("/actions", json!({"actions": [keyboard]})).await.unwrap();
    }

    /// Presses the pointer some pixels to the right of an element's middle.
    pub async fn tap_beside(&self, selector: &str, pixels: i32) {
        let find = format!("document.querySelector({selector:?})");
        self.read(&format!("{find}.scrollIntoView({{block: 'center'}})")).await;
        let place = self.read(&format!("{find}.getBoundingClientRect()")).await;
        let middle = |from: &str, to: &str| {
            (place[from].as_f64().unwrap() + place[to].as_f64().unwrap()) as i32 / 2
        };
        let steps = json!([
            {"type": "pointerMove", "x": middle("left", "right") + pixels, "y": middle("top", "bottom")},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        let pointer = json!({"type": "pointer", "id": "pointer", "actions": steps});
        self.command("/actions", json!({"actions": [pointer]})).await.unwrap();
    }

    /// Errors of scripts, and whatever the security policy blocked.
    pub async fn complaints(&self) -> Value {
        let Value::Array(mut log) =
            self.command("/se/log", json!({"type": "browser"})).await.unwrap()
        else {
            panic!("the log is not a list");
        };
        log.retain(|entry| entry["level"] == "SEVERE" && entry["source"] != "network");
        log.into()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // This closes its input first.
        _ = self.guard.wait();
    }
}
