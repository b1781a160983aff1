//! `report.html` in a real Chromium, driven through chromedriver on the loopback interface.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::background::wait_until;
use crate::support::*;
use crate::{nightly, reports};

const ESCAPE: &str = "\u{e00c}";
const ENTER: &str = "\u{e007}";
const DOWN: &str = "\u{e015}";

struct Browser {
    driver: Child,
    session: String,
    agent: ureq::Agent,
}

impl Browser {
    fn start() -> Self {
        let mut driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .into_iter()
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()));
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{}/session", port.unwrap()), agent };

        let quiet = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
        let args: Vec<_> =
            quiet.split(' ').chain(rustix::process::geteuid().is_root().then_some("--no-sandbox")).collect();
        let options = json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": options } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let mut response = self.agent.post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{path}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    fn open(&self, report: &Path, fragment: &str) {
        self.post("/url", json!({ "url": format!("file://{}{fragment}", report.display()) }));
    }

    fn value(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            json!({ "script": format!("const q = (s) => document.querySelector(s); return {expression}"), "args": [] }),
        )
    }

    fn text(&self, selector: &str) -> String {
        self.value(&format!("q('{selector}').innerText")).as_str().unwrap().to_owned()
    }

    /// Events such as `hashchange` arrive a little later.
    #[track_caller]
    fn sees(&self, expression: &str) {
        wait_until(expression, || self.value(expression) == true);
    }

    fn press(&self, keys: &str) {
        let strokes: Vec<_> = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key })))
            .collect();
        self.post("/actions", json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": strokes }] }));
    }

    fn emulate(&self, command: &str, params: Value) {
        self.post("/goog/cdp/execute", json!({ "cmd": format!("Emulation.{command}"), "params": params }));
    }

    #[track_caller]
    fn assert_no_errors(&self) {
        assert_eq!(self.post("/se/log", json!({ "type": "browser" })), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}

#[test]
fn the_report_can_be_read_filtered_and_walked_with_the_keyboard() {
    need!(Chromedriver);
    let project = nightly::project();
    project.run("", 0);
    nightly::plant_regression(&project);
    project.run("--baseline reports/latest", 1);
    let (browser, report) = (Browser::start(), project.path("reports/latest/report.html"));

    browser.open(&report, "");
    assert_eq!(browser.text("h1"), "Newly failing: a fails when link=shared");
    assert_eq!(
        browser.value("[...document.querySelectorAll('main > section')].map((s) => s.id)"),
        json!(["changes", "unexpected", "matrix", "toolchains"])
    );
    assert_eq!((browser.text("#grid a.fail"), browser.text("#grid a.pass")), ("✗ fail".into(), "✓ pass".into()));
    browser.press("/opt=O2");
    assert_eq!(browser.text("#shown"), "4 of 8 cells");
    browser.value("q('input[value=pass]').click()");
    assert_eq!(browser.text("#shown"), "3 of 8 cells");

    browser.value("q('#grid a').focus()");
    browser.press(&[DOWN, ENTER].concat());
    browser.sees("q('dialog').open && location.hash === '#cell=a/host/link=static,opt=O2'");
    browser.press(ESCAPE);
    browser.sees("!q('dialog').open && location.hash === '' && document.activeElement.matches('#grid a')");

    browser.open(&report, "#cell=a/host/link=shared,opt=O0");
    browser.sees("q('dialog').open");
    ["-42 +0", "-shared", "Earlier runs ✓", "libcase.so no device image"]
        .iter()
        .for_each(|part| assert_holds(&browser.text("dialog"), part));
    browser.press(ESCAPE);

    let background = || browser.value("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.emulate("setEmulatedMedia", json!({ "features": [{ "name": "prefers-color-scheme", "value": "dark" }] }));
    assert_ne!(background(), light);
    browser.emulate(
        "setDeviceMetricsOverride",
        json!({ "width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false }),
    );
    browser.sees("document.documentElement.scrollWidth <= 360");
    assert_eq!(browser.value("performance.getEntriesByType('resource').length"), 0);
    browser.assert_no_errors();
}

#[test]
fn a_trace_is_drawn_in_order_and_sized_by_bytes() {
    need!(Chromedriver, Clang);
    let project = Project::scaling(CPU, "openmp", "");
    project.replace("a.c", "CLAUSE\n  for", "map(to: half[0:500])\n  for");
    project.replace("a.c", "static void scale(double *x) {", "static void scale(double *x) { double half[500] = {0};");
    project.replace("a.c", "x[i] *= 2", "x[i] *= 2 + half[0]");
    project.run("", 0);
    let browser = Browser::start();
    browser.open(&project.path("reports/latest/report.html"), "#cell=a/cpu");
    let marks = browser.value(
        "[...document.querySelectorAll('svg [class]')].map((m) => [m.getAttribute('class'), m.getAttribute('height')])",
    );
    assert_eq!(marks, json!([["upload", "56"], ["upload", "28"], ["launch", null], ["download", "56"]]));
    browser.assert_no_errors();
}

#[test]
fn hostile_output_stays_text_and_a_large_run_is_drawn_in_parts() {
    need!(Chromedriver);
    let project = Project::running(reports::HOSTILE, "expect.stdout = 'calm'");
    project.run("", 1);
    let browser = Browser::start();
    browser.open(&project.path("reports/latest/report.html"), "#cell=a/host");
    assert_holds(&browser.text("dialog"), "</script><img src=x");
    assert_eq!(browser.value("[document.images.length, document.title.startsWith('Failed')]"), json!([0, true]));

    reports::enlarged(&project, 1000, |_, cell| cell["verdict"] = json!("pass"));
    browser.open(&project.path("large/report.html"), "");
    let drawn = "document.querySelectorAll('#grid a').length";
    assert_eq!((browser.text("#shown"), browser.value(drawn)), ("1000 of 1000 cells".into(), json!(300)));
    browser.sees(&format!("(q('#more').scrollIntoView(), {drawn} === 1000)"));
    browser.assert_no_errors();
}
