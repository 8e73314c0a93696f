// Fetches the page again and changes only the nodes that differ, so focus, selection and scroll stay.

const PAUSE_MS = 2000;
const PATIENCE_MS = 20000;

const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || ""}`;

function counterpart(cursor, fresh) {
  // Text looks no further than the cursor, or the space between two elements would swallow one.
  for (let node = cursor; node; node = fresh instanceof Element ? node.nextSibling : null) {
    if (keyOf(node) === keyOf(fresh)) return node;
  }
  return null;
}

function removeUpTo(cursor, end) {
  while (cursor !== end) {
    const next = cursor.nextSibling;
    cursor.remove();
    cursor = next;
  }
}

function update(shown, fresh) {
  if (!(shown instanceof Element)) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue; // The reader decides what is open.
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  let cursor = shown.firstChild;
  for (const child of [...fresh.childNodes]) {
    const kept = counterpart(cursor, child);
    if (kept) {
      removeUpTo(cursor, kept);
      update(kept, child);
      cursor = kept.nextSibling;
    } else {
      shown.insertBefore(child, cursor);
    }
  }
  removeUpTo(cursor, null);
}

function report(text, tone) {
  const status = document.getElementById("connection");
  if (status.textContent !== text) Object.assign(status, { textContent: text, className: `badge ${tone}` });
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status === 401) return report("Out of date: open the URL that usher ui printed", "bad");
  if (response.status >= 500) return report("Out of date: the cluster cannot be read", "bad");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  update(document.getElementById("live"), page.getElementById("live"));
  document.title = page.title;
  report("Live", "good");
}

// The cookie has the token now, so it need not be in an address that is copied or shown.
const address = new URL(location.href);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

report("Live", "good");
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  if (!document.hidden) await refresh().catch(() => report("Out of date: usher ui does not answer", "bad"));
}
