//! The page at `/`.

/// `telemetry_path` holds no character that is special in HTML. The link is relative, to work behind a path prefix.
pub fn page(telemetry_path: &str) -> String {
    let (version, description) = (env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"));
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>lagscope</title>
<h1>lagscope</h1>
<p>{description}, version {version}.
<p><a href=".{telemetry_path}">Metrics</a>
</html>
"#
    )
}
