// Fetches the page again every few seconds, and says so when what it shows is no longer current.

import { morph } from "./morph.js";

const PAUSE_MS = 2000;
const PATIENCE_MS = 20000;

let currentAt = Date.now();

function age() {
  const seconds = Math.round((Date.now() - currentAt) / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

function say(id, text) {
  const node = document.getElementById(id);
  if (node.textContent !== text) node.textContent = text;
  return node;
}

function report({ trouble = "", loading, remedy }) {
  const [text, tone] = trouble ? ["Out of date", "bad"] : loading ? ["Loading", "wait"] : ["Live", "good"];
  say("connection", remedy ? `${text}: ${remedy}` : text).className = `badge ${tone}`;
  say("age", trouble && `Last current ${age()} ago`);
  say("trouble", trouble);
}

// A page with no `age` has nothing to show but its trouble, so the last one stays.
function take(page) {
  const status = page.body.dataset;
  if (status.age) {
    currentAt = Date.now() - status.age * 1000;
    morph(document.getElementById("live"), page.getElementById("live"));
    document.title = page.title;
  }
  report(status);
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status === 401) {
    return report({ trouble: "Each run has a token of its own.", remedy: "open the URL that usher ui printed" });
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.getElementById("live")) take(page);
  else report({ trouble: `usher ui answered ${response.status}. Its log may say why.` });
}

// The cookie has the token now, so it need not be in an address that is copied or shown.
const address = new URL(location.href);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

// Back brings a page with what was last typed into it, which is not what its rows were chosen by.
addEventListener("pageshow", () => document.forms[0]?.reset());

// A state goes with the filters that the form shows, whether or not they were applied.
document.addEventListener("click", ({ target }) => {
  const link = target.closest("#states a");
  if (!link) return;
  const filters = new FormData(document.forms[0]);
  filters.set("state", new URL(link.href).searchParams.get("state") ?? "");
  link.search = new URLSearchParams([...filters].filter(([, value]) => value));
});

currentAt -= (document.body.dataset.age ?? 0) * 1000;
report(document.body.dataset);
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  if (!document.hidden) await refresh().catch(() => report({ trouble: "usher ui does not answer. Start it again." }));
}
