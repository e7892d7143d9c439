//! Chromium, driven through chromedriver. Both must be on the `PATH`.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::serve::{Ask, eventually};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server --window-size=1280,900";

/// Closed on drop.
pub struct Browser {
    driver: Child,
    client: Client,
    url: String,
    profile: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = driver.expect("chromedriver is not on the PATH: install chromium and chromium-driver");
        let mut lines = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        std::thread::spawn(move || lines.count());
        let url = format!("http://127.0.0.1:{}/session", port.expect("chromedriver did not start"));
        let client = Client::builder().no_proxy().timeout(None).build().unwrap();
        let mut browser = Self { driver, client, url, profile: tempfile::tempdir().unwrap() };

        let profile = format!("--user-data-dir={}", browser.profile.path().display());
        let is_root = browser.profile.path().metadata().unwrap().uid() == 0;
        let flags = Vec::from_iter(FLAGS.split(' ').chain([&*profile]).chain(is_root.then_some("--no-sandbox")));
        // Chromedriver would turn off the back/forward cache, which people's browsers have.
        let options = json!({"args": flags, "excludeSwitches": ["disable-back-forward-cache"]});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}});
        let session = browser.send("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.url += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn send(&self, path: &str, body: Value) -> Value {
        let reply = self.client.post(format!("{}{path}", self.url)).body(body.to_string()).reply();
        assert_eq!(reply.status, 200, "{path} {body}: {}", reply.text());
        reply.json()["value"].take()
    }

    pub fn open(&self, url: &str) {
        self.send("/url", json!({"url": url}));
    }

    pub fn back(&self) {
        self.send("/back", json!({}));
    }

    pub fn sign_in(&self, token: &str) {
        self.type_into("//input[@name='token']", token);
        self.follow("//button[.='Sign in']");
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.send("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    #[track_caller]
    fn act(&self, xpath: &str, action: &str, body: Value) {
        let found = self.send("/element", json!({"using": "xpath", "value": xpath}));
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.send(&format!("/element/{element}/{action}"), body);
    }

    #[track_caller]
    pub fn type_into(&self, xpath: &str, text: &str) {
        self.act(xpath, "value", json!({"text": text}));
    }

    #[track_caller]
    pub fn click(&self, xpath: &str) {
        self.act(xpath, "click", json!({}));
    }

    /// Clicks, and waits for the document that this leads to.
    #[track_caller]
    pub fn follow(&self, xpath: &str) {
        self.evaluate("window.isOld = true");
        self.click(xpath);
        eventually(|| self.evaluate("!window.isOld && document.readyState == 'complete'") == true);
    }

    #[track_caller]
    pub fn assert_shows(&self, texts: &[&str]) {
        let shown = self.evaluate("document.body.innerText.replace(/\\s+/g, ' ')");
        for text in texts {
            assert!(shown.as_str().unwrap().contains(text), "no `{text}` in {shown}");
        }
    }

    pub fn set_width(&self, pixels: u32) {
        let screen = json!({"width": pixels, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        self.send("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen}));
    }

    /// What the console has said since the last call.
    pub fn console(&self) -> String {
        self.send("/se/log", json!({"type": "browser"})).to_string()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.client.delete(&self.url).send();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
