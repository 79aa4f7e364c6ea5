// Keeps the page current, filters as one types, and copies the command.
"use strict";

const PATIENCE_MS = 10000;
const page = document.getElementById("page");
let timer;
let latest = 0;

// Changes only what differs, so that focus, selection, scrolling and open folds stay.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  if (old === document.activeElement && old.matches("input")) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const [before, after] = [[...old.childNodes], [...fresh.childNodes]];
  after.forEach((child, at) => (before[at] ? patch(before[at], child) : old.append(child)));
  before.slice(after.length).forEach((child) => child.remove());
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++latest;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.status === 401) return location.reload();
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (mine !== latest) return;
    // A proxy's error page has no such element, and so counts as no answer.
    patch(page, fresh.getElementById("page"));
    document.title = fresh.title;
    document.body.classList.remove("offline");
  } catch {
    if (mine !== latest) return;
    document.body.classList.add("offline");
    document.title = "No answer · rowdrift";
  }
  schedule();
}

function schedule() {
  const seconds = Number(page.dataset.refresh);
  if (seconds) timer = setTimeout(refresh, 1000 * (document.hidden ? 60 : seconds));
}

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && page.dataset.refresh) refresh();
});

document.addEventListener("input", ({ target }) => {
  if (target.form?.id !== "search") return;
  clearTimeout(timer);
  timer = setTimeout(() => {
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(target.form))}`);
    refresh();
  }, 150);
});

document.addEventListener("click", async ({ target }) => {
  const text = target.dataset?.copy && document.getElementById(target.dataset.copy);
  if (!text) return;
  getSelection().selectAllChildren(text);
  // Over plain HTTP there is no clipboard, and the selection has to do.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(text.textContent);
  target.textContent = "Copied";
});

schedule();
