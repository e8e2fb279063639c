//! The pages in a real browser, by keyboard and behind a path prefix.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::support::{Browser, Kafka, serve};

const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";

/// A reverse proxy that serves `target` under /tools/lag, and nothing else.
fn behind_prefix(target: String) -> String {
    let (address, _) = serve(move |mut client, _| {
        let head: Vec<String> =
            BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some(rest) = head.first().and_then(|line| line.strip_prefix("GET /tools/lag")) else { return };
        let Ok(mut exporter) = TcpStream::connect(&target) else { return };
        write!(
            exporter,
            "GET /{}\r\n{}\r\nConnection: close\r\n\r\n",
            rest.trim_start_matches('/'),
            head[1..].join("\r\n")
        )
        .unwrap();
        drop(std::io::copy(&mut exporter, &mut client));
    });
    format!("http://{address}/tools/lag")
}

#[test]
fn one_can_search_open_a_group_and_watch_it_die() {
    let kafka = Kafka::shared();
    kafka.run(
        "topic paged 2\ntraffic paged 10\nconsumer paged-1 paged-checkout paged
        topic paged-quiet 1\nproduce paged-quiet 0 1 age=3600000\ncommit paged-<b>bold</b> paged-quiet 0 0",
    );
    let exporter = kafka.exporter_for("paged", &["--status.stall-after=10s"]);
    exporter.await_page("group_status{consumergroup=\"paged-checkout\"} 1");
    let browser = Browser::start();
    browser.call("url", json!({"url": behind_prefix(exporter.address.clone())}));
    let names = "[...document.querySelectorAll('tbody a')].map(link => link.textContent).join()";
    browser.await_true(&format!(
        "{names} == 'paged-<b>bold</b>,paged-checkout' && document.body.innerText.includes('1 silent topic')"
    ));

    browser.press(&format!("{TAB}{TAB}bold"));
    browser.await_true(&format!("{names} == 'paged-<b>bold</b>'"));
    browser.press(&format!("{TAB}{TAB}{TAB}{ENTER}"));
    browser.await_true("document.querySelector('.summary')?.textContent.startsWith('paged-<b>bold</b> has stopped')");
    assert_eq!(browser.evaluate("document.querySelectorAll('b').length"), 0);

    browser.press(&format!("{TAB}{TAB}CHECKOUT{ENTER}"));
    browser.await_true(&format!("{names} == 'paged-checkout' && document.querySelector('[name=q]').defaultValue"));
    browser.evaluate("document.querySelector('tbody a').click()");
    browser.await_true("document.querySelector('h1').textContent == 'paged-checkout ✓ OK'");
    browser.evaluate("window.sameDocument = true");
    kafka.run("stop paged-1");
    browser.await_true("window.sameDocument && document.querySelector('h1').textContent.endsWith('ERR')");
    assert_eq!(browser.evaluate("document.querySelectorAll('figure path').length"), 3);
    let explanation = exporter.json("GET /api/v1/explain?group=paged-checkout", "").1;
    assert_eq!(browser.evaluate("document.querySelector('dd.next').textContent"), explanation["next_step"]);

    let phone = json!({"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false});
    browser.call("goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": phone}));
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= 360"), true);
    assert_eq!(browser.call("se/log", json!({"type": "browser"})), json!([]));

    drop(exporter);
    browser.await_true("!document.querySelector('#stale').hidden");
    kafka.run("stop paged");
}
