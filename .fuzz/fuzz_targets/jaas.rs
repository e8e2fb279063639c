//! Feeds arbitrary text to the parser of `sasl.jaas.config`, and checks that any value survives being quoted.

#![no_main]

#[path = "../../src/config/jaas.rs"]
mod jaas;

libfuzzer_sys::fuzz_target!(|text: &str| {
    drop(jaas::parse(text));
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    let parsed = jaas::parse(&format!("module required key=\"{escaped}\";"));
    assert_eq!(parsed.ok().and_then(|mut jaas| jaas.options.remove("key")).as_deref(), Some(text));
});
