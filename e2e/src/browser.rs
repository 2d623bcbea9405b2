//! A headless Chromium, driven through ChromeDriver's WebDriver API.
//!
//! Elements are named by CSS selectors. Whatever looks for one waits until it is there.

use std::{net::TcpStream, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use http::Method;
use serde_json::{Value, json};

use crate::{
    background::block_on,
    cluster::{Process, Run, free_address},
    requests,
    tools::{Chromium, chromium},
    wait,
};

pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";
pub const ESCAPE: &str = "\u{e00c}";

/// WebDriver's name for the id of an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

const ARGUMENTS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,1000",
];

pub struct Browser {
    /// The URL of the session.
    session: String,
    client: reqwest::Client,
    _driver: Process,
}

impl Browser {
    pub fn start(run: &Arc<Run>, name: &str) -> Result<Self> {
        let (address, Chromium { driver: mut command, browser: binary }) = (free_address()?, chromium()?);
        command.arg(format!("--port={}", address.port()));
        let listens = Box::new(move || TcpStream::connect(address).is_ok());
        let driver = Process::new(run, &format!("{name}-browser"), command, listens)?;
        driver.start()?;

        let mut arguments = ARGUMENTS.map(String::from).to_vec();
        arguments.push(format!("--user-data-dir={}", run.path(&format!("{name}-profile")).display()));
        // Chromium's sandbox refuses to start for root.
        arguments.extend(nix::unistd::geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let mut wanted =
            json!({"goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        if let Some(binary) = binary {
            wanted["goog:chromeOptions"]["binary"] = json!(binary);
        }
        let client = requests::client()?;
        let mut browser = Self { session: format!("http://{address}/session"), client, _driver: driver };
        let answer = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}))?;
        browser.session += &format!("/{}", answer["sessionId"].as_str().context("no session began")?);
        Ok(browser)
    }

    pub fn open(&self, url: &str) -> Result<()> {
        self.post("/url", json!({"url": url})).map(drop)
    }

    /// Runs a function's body in the page.
    pub fn evaluate(&self, script: &str, arguments: Value) -> Result<Value> {
        self.post("/execute/sync", json!({"script": script, "args": arguments}))
    }

    /// What each matching element shows now, with runs of white space as one space.
    pub fn texts(&self, selector: &str) -> Result<Vec<String>> {
        let script = r"return [...document.querySelectorAll(arguments[0])]
            .map((it) => (it.innerText ?? it.textContent).replace(/\s+/g, ' ').trim())";
        Ok(serde_json::from_value(self.evaluate(script, json!([selector]))?)?)
    }

    /// Waits for an element that shows all of `words`, and returns all that it shows.
    pub fn shows(&self, selector: &str, words: &[&str]) -> Result<String> {
        self.find(&format!("{selector} to show {words:?}"), || {
            Ok(self.texts(selector)?.into_iter().find(|text| words.iter().all(|word| text.contains(word))))
        })
    }

    /// Waits until the matching elements are exactly these, in order.
    pub fn lists(&self, selector: &str, texts: &[&str]) -> Result<()> {
        self.find(&format!("{selector} to be {texts:?}"), || {
            Ok((self.texts(selector)? == texts).then_some(()))
        })
    }

    pub fn click(&self, selector: &str) -> Result<()> {
        self.send_to(selector, "click", json!({}))
    }

    /// Replaces what a field holds.
    pub fn fill(&self, selector: &str, text: &str) -> Result<()> {
        const SELECT_ALL_AND_DELETE: &str = "\u{e009}a\u{e000}\u{e003}";
        self.send_to(selector, "value", json!({"text": format!("{SELECT_ALL_AND_DELETE}{text}")}))
    }

    /// Presses keys, wherever the focus is.
    pub fn press(&self, keys: &str) -> Result<()> {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Value::from_iter(strokes)});
        self.post("/actions", json!({"actions": [keyboard]})).map(drop)
    }

    /// Presses Tab until the element has the focus.
    pub fn tab_to(&self, selector: &str) -> Result<()> {
        self.find(&format!("Tab to reach {selector}"), || {
            self.press(TAB)?;
            Ok(self.texts(&format!("{selector}:focus"))?.first().map(drop))
        })
    }

    pub fn resize(&self, width: u32, height: u32) -> Result<()> {
        // A window cannot be as narrow as a phone.
        let screen = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.post("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen}))
            .map(drop)
    }

    /// Fails on any exception or breach of the page's security policy so far. A refused request is neither.
    pub fn ensure_no_error(&self) -> Result<()> {
        let log = self.post("/se/log", json!({"type": "browser"}))?;
        let entries = log.as_array().context("the browser keeps no log")?;
        let errors: Vec<_> = entries.iter().filter(|entry| entry["source"] != "network").collect();
        ensure!(errors.is_empty(), "the page has logged {errors:#?}");
        Ok(())
    }

    fn send_to(&self, selector: &str, command: &str, body: Value) -> Result<()> {
        let mut problem = None;
        // An update may replace the element between the two calls.
        let sent = self.find(&format!("{selector} to take a {command}"), || {
            let found = self.post("/element", json!({"using": "css selector", "value": selector}));
            let sent = found.and_then(|element| {
                let id = element[ELEMENT].as_str().unwrap_or_default();
                self.post(&format!("/element/{id}/{command}"), body.clone())
            });
            Ok(sent.map(drop).map_err(|error| problem = Some(error)).ok())
        });
        sent.with_context(|| format!("{problem:?}"))
    }

    fn find<T>(&self, what: &str, look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        wait::find(what, wait::patience(), look)
            .with_context(|| format!("the page shows {:?}; {:?}", self.texts("body"), self.ensure_no_error()))
    }

    fn post(&self, path: &str, body: Value) -> Result<Value> {
        self.call(Method::POST, path, &body)
    }

    fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let request = self.client.request(method, format!("{}{path}", self.session)).json(body);
        let mut answer: Value = block_on(async { request.send().await?.json().await })?;
        if answer["value"]["error"].is_string() {
            bail!("ChromeDriver refused {path}: {}", answer["value"]["message"]);
        }
        Ok(answer["value"].take())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // The run's janitor gets a browser that does not close.
        let _ = self.call(Method::DELETE, "", &json!({}));
    }
}
