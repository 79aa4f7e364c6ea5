// Keeps the page current, filters as one types, and copies the command.
"use strict";

const PATIENCE_MS = 10000;
const page = document.getElementById("page");
let timer;
let latest = 0;

// What makes a node the same one after a refresh. A link to another page is never turned into a link to a third.
const keyOf = (node) =>
  [node.nodeName, node.getAttribute?.("id") ?? node.dataset?.key ?? node.getAttribute?.("name") ?? node.classList?.[0], node.pathname].join();

// Changes only what differs, so that focus, selection, scrolling and open folds stay.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  // While a form is being filled in, it goes on saying what its sender had seen when they began.
  if (old.matches("input:not([type=hidden]), [data-typed] [data-seen]")) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && name !== "data-typed" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open") old.setAttribute(name, value);
  }
  const spare = new Map();
  for (const child of old.childNodes) spare.set(keyOf(child), [...(spare.get(keyOf(child)) ?? []), child]);
  const children = [...fresh.childNodes].map((child) => {
    const kept = spare.get(keyOf(child))?.shift();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  [...spare.values()].flat().forEach((child) => child.remove());
  children.forEach((child, at) => child === old.childNodes[at] || old.insertBefore(child, old.childNodes[at] ?? null));
}

// The sign-in page leads back to the address that it was shown at, so that takes along what was typed.
function signIn() {
  const address = new URL(location.href);
  address.searchParams.delete("draft");
  for (const form of document.querySelectorAll("form[data-typed]")) {
    address.searchParams.append("draft", new URLSearchParams(new FormData(form)));
  }
  history.replaceState(null, "", address);
  location.reload();
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++latest;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (mine !== latest) return;
    if (response.status === 401) return signIn();
    // A daemon that restarts must not take a form away either.
    if (!response.ok && page.querySelector("form[data-typed]")) throw response;
    const focused = document.activeElement;
    // A proxy's error page has no such element, and so counts as no answer.
    patch(page, fresh.getElementById("page"));
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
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

document.addEventListener("input", ({ target: { form } }) => {
  if (form?.matches(".decision")) form.dataset.typed = "";
  if (!form?.matches("#search")) return;
  clearTimeout(timer);
  latest++;
  timer = setTimeout(() => {
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
    refresh();
  }, 150);
});

let sentAt = -Infinity;
document.addEventListener("submit", (event) => {
  const isDoubleClick = event.timeStamp - sentAt < 1000;
  sentAt = event.timeStamp;
  if (event.target.matches("#search")) refresh();
  if (isDoubleClick || event.target.matches("#search")) event.preventDefault();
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
