//! Finds the commit that is being built, for `--version` and the build-info metrics, and has a release laid out.

use std::path::Path;
use std::process::Command;

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}

fn of_checkout() -> Option<String> {
    // Source that was unpacked inside another repository must not take that one's commit.
    if !Path::new(".git").exists() {
        return None;
    }
    println!("cargo::rerun-if-changed={}", git(&["rev-parse", "--git-path", "logs/HEAD"])?);
    git(&["rev-parse", "HEAD"])
}

fn of_package() -> Option<String> {
    let notes = std::fs::read_to_string(".cargo_vcs_info.json").ok()?;
    Some(notes.split_once("\"sha1\"")?.1.split('"').nth(1)?.to_owned())
}

/// See `dev/list-hot-functions`. Only the usual linkers of Linux read the list.
fn keep_hot_functions_together() {
    let variable = |name: &str| std::env::var(name).unwrap_or_default();
    let has_own_linker = !variable("RUSTC_LINKER").is_empty() || variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") == "release" && variable("CARGO_CFG_TARGET_OS") == "linux" && !has_own_linker {
        println!("cargo::rerun-if-changed=hot-functions.ld");
        println!("cargo::rustc-link-arg-bins=-T{}/hot-functions.ld", variable("CARGO_MANIFEST_DIR"));
    }
}

fn main() {
    keep_hot_functions_together();
    println!("cargo::rerun-if-env-changed=LAGSCOPE_COMMIT");
    let given = std::env::var("LAGSCOPE_COMMIT").ok().filter(|commit| !commit.is_empty());
    let commit = given.or_else(of_package).or_else(of_checkout).unwrap_or_else(|| "unknown".into());
    println!("cargo::rustc-env=BUILD_COMMIT={}", commit.chars().take(12).collect::<String>());
}
