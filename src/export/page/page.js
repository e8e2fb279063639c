// Refreshes the page in place, and searches as one types. Without this, the form and a timed reload do the same.
"use strict";
const REFRESH_MS = 3000;
const PATIENCE_MS = 30000;
const TYPING_MS = 150;
const [search, live, stale] = ["[name=q]", "#live", "#stale"].map((selector) => document.querySelector(selector));
let timer;
let latest = 0;

function schedule(delay, always) {
  clearTimeout(timer);
  timer = setTimeout(() => {
    // Replacing the text would take it from someone who is copying it.
    const busy = !live.checked || document.hidden || !getSelection().isCollapsed;
    if (always || !busy) refresh();
    else schedule(REFRESH_MS);
  }, delay);
}

async function refresh() {
  const mine = ++latest;
  const fresh = await fetch(location.origin + location.pathname + location.search, {
    headers: { Accept: "text/html" },
    signal: AbortSignal.timeout(PATIENCE_MS),
  })
    .then((response) => response.text())
    .then((text) => new DOMParser().parseFromString(text, "text/html"))
    .catch(() => null);
  if (mine !== latest) return;
  const main = fresh?.querySelector("#stale + main");
  stale.hidden = Boolean(main);
  if (main) {
    const focused = document.activeElement.closest("main a")?.getAttribute("href");
    document.querySelector("main").replaceWith(main);
    document.title = fresh.title;
    [...main.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }
  schedule(REFRESH_MS);
}

search.addEventListener("input", () => {
  latest++;
  history.replaceState(null, "", "?" + new URLSearchParams({ q: search.value }));
  schedule(TYPING_MS, true);
});
document.addEventListener("visibilitychange", () => schedule(0));
schedule(REFRESH_MS);
