// Makes the page look like a fresh copy of itself, and leaves the reader's focus, selection and place alone.

function keyOf(node) {
  if (node instanceof Element) return `${node.nodeName} ${node.id || node.dataset.key || ""}`;
  // The space between two elements goes with the first, so that a new element moves no other.
  return `after ${node.previousElementSibling ? keyOf(node.previousElementSibling) : ""}`;
}

function update(shown, fresh) {
  if (!(shown instanceof Element)) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
    return shown;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue; // The reader decides what is open.
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const unused = Map.groupBy(shown.childNodes, keyOf);
  const children = [...fresh.childNodes].map((child) => {
    const kept = unused.get(keyOf(child))?.shift();
    return kept ? update(kept, child) : child;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let cursor = shown.firstChild;
  for (const child of children) {
    if (child === cursor) cursor = cursor.nextSibling;
    else shown.insertBefore(child, cursor);
  }
  return shown;
}

// Each of these notes something that a node loses when it moves, and gives a function that puts it back.

function focusNow() {
  const focused = document.activeElement;
  return () => focused === document.activeElement || focused.focus({ preventScroll: true });
}

function selectionNow() {
  const selection = getSelection();
  const ends = () => [selection.anchorNode, selection.anchorOffset, selection.focusNode, selection.focusOffset];
  const within = (node, offset) => [node, Math.min(offset, node.length ?? node.childNodes.length)];
  const before = selection.isCollapsed ? [] : ends();
  const [anchor, from, focus, to] = before;
  return () => {
    if (anchor?.isConnected && focus.isConnected && ends().some((end, index) => end !== before[index])) {
      selection.setBaseAndExtent(...within(anchor, from), ...within(focus, to));
    }
  };
}

// The view stays with most of what is in it. A browser's own anchoring would follow one row wherever it went.
function placeNow(root) {
  const topOf = (node) => node.getBoundingClientRect().top;
  const tops = scrollY ? [...root.querySelectorAll("tr, li, h2, .callout")].map((node) => [node, topOf(node)]) : [];
  const inView = tops.filter(([node, top]) => top + node.offsetHeight > 0 && top < innerHeight);
  return () => {
    const shifts = inView.filter(([node]) => node.isConnected).map(([node, top]) => topOf(node) - top);
    const middle = shifts.sort((one, other) => one - other)[shifts.length >> 1];
    if (middle) scrollBy(0, middle);
  };
}

export function morph(shown, fresh) {
  const restorers = [selectionNow(), focusNow(), placeNow(shown)];
  update(shown, fresh);
  for (const restore of restorers) restore();
}
