//! Keeps the manual's generated tables true.

/// `table` starts with `heading`, which finds it in the page. `UPDATE_GOLDEN=1` rewrites it there.
pub fn assert_table(page: &str, heading: &str, table: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
    let manual = std::fs::read_to_string(&path).unwrap();
    let (before, rest) = manual.split_once(heading).unwrap();
    let expected = format!("{before}{table}\n{}", rest.split_once("\n\n").unwrap().1);
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        std::fs::write(&path, &expected).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == expected, "{page} is out of date; run with UPDATE_GOLDEN=1");
}
