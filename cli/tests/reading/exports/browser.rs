//! Headless Chromium, driven through the DevTools protocol on a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Chromium's sandbox does not start as root. The time limit keeps a hang from stalling the tests.
const LAUNCH: &str = r#"((EUID)) || set -- --no-sandbox
exec timeout 300 "${CHROMIUM:-chromium}" "$@" --user-data-dir="$0" --headless --disable-gpu \
  --disable-quic --no-first-run --disable-background-networking --disable-component-update \
  --disable-sync --disable-dev-shm-usage --window-size=1400,1000 --remote-debugging-pipe \
  about:blank 3<&0 4>&1 </dev/null >"$0/log" 2>&1"#;

pub struct Browser {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    last_id: u64,
    /// The events since the page was opened.
    events: Vec<Value>,
    profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        let mut command = Command::new("bash");
        command.args(["-c", LAUNCH]).arg(profile.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser =
            Self { child, replies, session: None, last_id: 0, events: Vec::new(), profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    pub fn open(&mut self, file: &Path) {
        self.events.clear();
        self.call("Page.navigate", json!({"url": format!("file://{}", file.display())}));
        while self.count("Page.loadEventFired") == 0 {
            let event = self.receive();
            self.events.push(event);
        }
    }

    /// Checks that the page has fetched nothing but itself, and has had no error.
    pub fn assert_quiet(&mut self) {
        self.eval("0");
        let kinds = ["Network.requestWillBeSent", "Runtime.exceptionThrown", "Log.entryAdded"];
        assert_eq!(kinds.map(|kind| self.count(kind)), [1, 0, 0], "{:#?}", self.events);
    }

    /// The value of an expression once the page is drawn. It may use `$` and `$$` as in a console.
    pub fn eval(&mut self, expression: &str) -> Value {
        let expression = format!(
            "(async ($, $$) => {{
                for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
                return {expression};
            }})((s) => document.querySelector(s), (s) => [...document.querySelectorAll(s)])"
        );
        let request =
            json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut reply = self.call("Runtime.evaluate", request);
        assert!(reply["exceptionDetails"].is_null(), "{reply}");
        reply["result"]["value"].take()
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.eval(&format!("$('{selector}').innerText")).as_str().unwrap().into()
    }

    /// The point that is a share of an element's width from its left, and `down` from its top.
    pub fn point(&mut self, selector: &str, share: f64, down: f64) -> [f64; 2] {
        let place = format!(
            "[$('{selector}').getBoundingClientRect()].flatMap((r) => [r.x + r.width * {share}, r.y + {down}])"
        );
        serde_json::from_value(self.eval(&place)).unwrap()
    }

    pub fn mouse(&mut self, kind: &str, [x, y]: [f64; 2], mut event: Value) {
        (event["type"], event["x"], event["y"]) = (kind.into(), x.into(), y.into());
        self.call("Input.dispatchMouseEvent", event);
    }

    pub fn drag(&mut self, from: [f64; 2], to: [f64; 2]) {
        for (kind, point) in [("mousePressed", from), ("mouseMoved", to), ("mouseReleased", to)] {
            self.mouse(kind, point, json!({"button": "left", "clickCount": 1}));
        }
    }

    pub fn click(&mut self, selector: &str, share: f64, down: f64) {
        let point = self.point(selector, share, down);
        self.drag(point, point);
    }

    pub fn press(&mut self, keys: &str) {
        for key in keys.chars() {
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": "keyDown", "key": key, "text": key}),
            );
        }
    }

    fn count(&self, kind: &str) -> usize {
        self.events.iter().filter(|event| event["method"] == kind).count()
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": parameters});
        self.session.iter().for_each(|session| request["sessionId"] = session.clone());
        // If Chromium has gone, `receive` says why.
        _ = self.child.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes());
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{request}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.replies.read_until(0, &mut bytes).unwrap();
        let log = || std::fs::read_to_string(self.profile.path().join("log")).unwrap_or_default();
        assert!(bytes.pop().is_some(), "Chromium has quit, or is not installed: {}", log());
        serde_json::from_slice(&bytes).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes its pipe, at which Chromium quits.
        _ = self.child.wait();
    }
}
