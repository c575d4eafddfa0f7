// Makes the pages live, and opens their forms in place. Every page also works without it.

const REFRESH_MS = 3000;
const PATIENCE_MS = 10_000;
const TYPING_MS = 200;
const TOAST_MS = 5000;
const TOAST_KEY = "campanile_toast";
/** How many pixels from a bar of the timeline still count as on it. */
const REACH = 24;

const root = document.documentElement;
const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("dialog"));

// Updating a page in place

/**
 * Makes `old` look like `fresh` while keeping its elements, and with them focus, scroll, what was
 * typed or ticked, and what was unfolded.
 * @param {Element} old
 * @param {Element} fresh
 */
function morph(old, fresh) {
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }

  const wanted = new Set([...fresh.children].map(keyOf));
  /** @type {Map<string, Element>} */
  const keyed = new Map();
  for (const child of [...old.children]) {
    const key = keyOf(child);
    if (key === null) continue;
    if (wanted.has(key)) keyed.set(key, child);
    else child.remove();
  }

  let place = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const key = keyOf(child);
    const alike = place?.nodeName === child.nodeName && keyOf(place) === null ? place : undefined;
    const match = key === null ? alike : keyed.get(key);
    if (key !== null) keyed.delete(key);
    if (match?.nodeName !== child.nodeName) {
      old.insertBefore(child, place);
      continue;
    }
    if (match === place) place = match.nextSibling;
    else old.insertBefore(match, place);
    if (match instanceof Element && child instanceof Element) morph(match, child);
    else if (match.nodeValue !== child.nodeValue) match.nodeValue = child.nodeValue;
  }
  while (place) {
    const next = place.nextSibling;
    place.remove();
    place = next;
  }
}

/**
 * What identifies a row or a section from one update to the next.
 * @param {Node} node
 * @returns {string | null}
 */
function keyOf(node) {
  return node instanceof Element ? (node.getAttribute("data-key") ?? node.getAttribute("id")) : null;
}

/**
 * Updates the element with this id from another copy of the page.
 * @param {string} id
 * @param {Document} page
 */
function adopt(id, page) {
  const [old, fresh, focused] = [
    document.getElementById(id),
    page.getElementById(id),
    document.activeElement,
  ];
  if (old && fresh) morph(old, fresh);
  // A row that changes places loses the focus on its way.
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
}

/**
 * @param {Response} response
 * @returns {Promise<Document>}
 */
async function parse(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // Parsed like this, what is meant for browsers without scripts would come alive.
  for (const fallback of page.querySelectorAll("noscript")) fallback.remove();
  return page;
}

/**
 * What a page of trouble says.
 * @param {Response} response
 * @param {Document} page
 */
function troubleOf(response, page) {
  if (response.status === 401) return "You are signed out. Reload to sign in again.";
  return page.getElementById("trouble")?.textContent ?? `The server answered ${response.status}.`;
}

// Staying live

/** @type {AbortController | undefined} */
let refreshing;
let timer = 0;
let updated = new Date();
/** @type {string | null} */
let switchedOff = null;

/** Fetches the page again, in place of any fetch that is under way. */
async function refresh() {
  clearTimeout(timer);
  refreshing?.abort();
  const own = new AbortController();
  refreshing = own;
  const started = performance.now();
  try {
    const signal = AbortSignal.any([own.signal, AbortSignal.timeout(PATIENCE_MS)]);
    const response = await fetch(location.href, { signal });
    const page = await parse(response);
    if (response.ok) {
      const log = document.querySelector("[data-follow]");
      const wasAtEnd = !log || log.scrollHeight - log.scrollTop - log.clientHeight < 8;
      adopt("main", page);
      if (wasAtEnd) followLog();
      adopt("zone", page);
      document.title = page.title;
      updated = new Date();
      hold(switchedOff);
    }
    warn(response.ok ? null : troubleOf(response, page));
  } catch {
    if (own.signal.aborted) return;
    warn("The server or its store does not answer.");
  }
  // A server that is slow to answer is asked less often.
  schedule(Math.max(REFRESH_MS, Math.min(4 * (performance.now() - started), PATIENCE_MS)));
}

function followLog() {
  const log = document.querySelector("[data-follow]");
  log?.scrollTo(0, log.scrollHeight);
}

/** @param {number} delay */
function schedule(delay) {
  clearTimeout(timer);
  if (document.hidden || root.dataset.live !== "on") return;
  // Text that is being copied stays as it is.
  timer = setTimeout(() => {
    if (document.getSelection()?.isCollapsed !== false) return refresh();
    hold("while text is selected");
    return schedule(REFRESH_MS);
  }, delay);
}

/**
 * Says that the page stands still, and why.
 * @param {string | null} why
 */
function hold(why) {
  const note = document.getElementById("held");
  const text = why ? `Held still ${why}. This is how things stood at ${updated.toLocaleTimeString()}.` : "";
  if (note && note.textContent !== text) note.textContent = text;
}

/** @param {string | null} trouble */
function warn(trouble) {
  const banner = document.getElementById("banner");
  const text = trouble ? `Not updated since ${updated.toLocaleTimeString()}. ${trouble}` : "";
  if (banner && banner.textContent !== text) banner.textContent = text;
  root.classList.toggle("stale", trouble !== null);
}

function toggleLive() {
  root.dataset.live = root.dataset.live === "on" ? "off" : "on";
  document.getElementById("live")?.setAttribute("aria-pressed", String(root.dataset.live === "on"));
  switchedOff = root.dataset.live === "on" ? null : "until Live is switched on";
  hold(switchedOff);
  schedule(0);
}

// Forms

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} [submitter]
 */
function fieldsOf(form, submitter) {
  const pairs = [...new FormData(form, submitter)].map(([name, value]) => [name, String(value)]);
  return new URLSearchParams(pairs);
}

/**
 * Shows the form of another page over this one, or posts to it and shows what came of that.
 * @param {string} url
 * @param {URLSearchParams} [body]
 */
async function ask(url, body) {
  try {
    const post = { method: "POST", body: body ?? null, headers: { "X-In-Place": "1" } };
    const response = await fetch(url, body ? post : {});
    if (body && response.ok) {
      dialog.close();
      const [text, tone] = [await response.text(), response.headers.get("X-Tone") ?? "good"];
      const instead = response.headers.get("Location");
      if (!instead) {
        toast(text, tone);
        return await refresh();
      }
      sessionStorage.setItem(TOAST_KEY, JSON.stringify({ text, tone }));
      return location.assign(instead);
    }
    const page = await parse(response);
    const form = page.getElementById("ask");
    if (!form) return toast(troubleOf(response, page), "bad");
    if (dialog.open) {
      adopt("ask", page);
      return document.getElementById("answers")?.scrollIntoView({ block: "nearest" });
    }
    dialog.replaceChildren(form);
    dialog.showModal();
  } catch {
    toast(`The server did not answer.${body ? " The change may or may not have been made." : ""}`, "bad");
  }
}

/** @param {SubmitEvent} event */
async function submit(event) {
  const { target: form, submitter } = event;
  if (!(form instanceof HTMLFormElement)) return;
  const url = submitter?.getAttribute("formaction") ?? form.action;
  if (form.matches(".filters")) {
    event.preventDefault();
    filter(form);
  } else if (form.matches("[data-ask]")) {
    event.preventDefault();
    await ask(`${url}?${fieldsOf(form, submitter)}`);
  } else if (form.matches("dialog #ask")) {
    event.preventDefault();
    // A second press must not run a job a second time.
    if (form.ariaBusy || !form.querySelector(".primary")) return;
    form.ariaBusy = "true";
    await ask(url, fieldsOf(form, submitter));
    form.ariaBusy = null;
  }
}

/** @type {HTMLFormElement | undefined} The filter that was typed in, until it is applied. */
let unapplied;
let filtering = Promise.resolve();

/**
 * Follows a link to a question once the page has caught up with what was typed, since the link
 * may stand for all that the filter finds.
 * @param {HTMLAnchorElement} link
 */
async function askAfterFiltering(link) {
  const before = link.href;
  if (unapplied) filter(unapplied);
  await filtering;
  // A row's link keeps its target, even if an update has handed its element to another.
  if (!link.closest(".head")) await ask(before);
  else if (link.isConnected && link.pathname === new URL(before).pathname) await ask(link.href);
}

/** @param {HTMLFormElement} form */
function filter(form) {
  clearTimeout(typing);
  unapplied = undefined;
  const query = new URLSearchParams([...fieldsOf(form)].filter(([, value]) => value !== ""));
  const path = form.getAttribute("action") ?? location.pathname;
  history.replaceState(null, "", query.size ? `${path}?${query}` : path);
  filtering = refresh();
}

let previews = 0;

/** @param {HTMLFormElement} form */
async function preview(form) {
  const own = ++previews;
  const page = await fetch(`${form.action}?${fieldsOf(form)}`).then(parse, () => null);
  if (page && own === previews) adopt("preview", page);
}

let typing = 0;

/** @param {Event} event */
function edit({ target }) {
  const form = target instanceof Element ? target.closest("form") : null;
  if (!form) return;
  if (target instanceof HTMLInputElement && target.matches("[data-all]")) {
    for (const box of form.querySelectorAll("input")) box.checked = target.checked;
  }
  clearTimeout(typing);
  if (form.matches(".filters")) unapplied = form;
  if (unapplied) typing = setTimeout(filter, TYPING_MS, unapplied);
  else if (form.querySelector("#preview")) typing = setTimeout(preview, TYPING_MS, form);
}

/**
 * @param {string} text
 * @param {string} tone
 */
function toast(text, tone = "good") {
  const note = Object.assign(document.createElement("p"), { className: `toast ${tone}`, textContent: text });
  // Nothing outside an open dialog can be seen or heard.
  note.role = tone === "bad" ? "alert" : null;
  (dialog.open ? dialog : document.getElementById("toasts"))?.append(note);
  setTimeout(() => note.remove(), tone === "good" ? TOAST_MS : 2 * TOAST_MS);
}

/** Shows what came of the action that led to this page. */
function toastFromLastPage() {
  const kept = JSON.parse(sessionStorage.getItem(TOAST_KEY) ?? "null");
  sessionStorage.removeItem(TOAST_KEY);
  if (kept) toast(kept.text, kept.tone);
}

// The viewer's preferences, which the server renders by

/**
 * @param {string} name
 * @param {string} value
 */
function remember(name, value) {
  const year = 365 * 24 * 3600;
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API is only there under HTTPS.
  document.cookie = `campanile_${name}=${value}; Path=${root.dataset.home}; Max-Age=${year}; SameSite=Lax`;
}

function toggleTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || preferred) === "dark" ? "light" : "dark";
  remember("theme", root.dataset.theme);
}

// Pointer and keyboard

/** @param {MouseEvent} event */
function click(event) {
  const { target } = event;
  if (!(target instanceof Element) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const link = target.closest("a");
  if (link?.matches("[data-ask]")) {
    event.preventDefault();
    void askAfterFiltering(link);
  } else if (link?.matches("dialog [data-close]")) {
    event.preventDefault();
    dialog.close();
  } else if (target.closest("#theme")) {
    toggleTheme();
  } else if (target.closest("#live")) {
    toggleLive();
  } else if (!link) {
    openNearestBar(target.closest(".lane"), event);
  }
}

/**
 * A short run's bar is narrower than a finger.
 * @param {Element | null} lane
 * @param {MouseEvent} event
 */
function openNearestBar(lane, { clientX: x, clientY: y }) {
  const bars = [...(lane?.querySelectorAll("a") ?? [])].map((bar) => {
    const { left, right, top, bottom } = bar.getBoundingClientRect();
    const away = Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0));
    return { away, href: bar.getAttribute("href") };
  });
  const [nearest] = bars.sort((a, b) => a.away - b.away);
  if (nearest?.href && nearest.away <= REACH) location.assign(nearest.href);
}

let afterG = false;

/**
 * `/` searches, and `g` followed by a letter goes to a page.
 * @param {KeyboardEvent} event
 */
function press(event) {
  const busy = event.target instanceof Element && event.target.closest("input, select, textarea, dialog");
  if (busy || event.ctrlKey || event.metaKey || event.altKey) return;
  const link = afterG && document.querySelector(`nav a[data-letter="${CSS.escape(event.key)}"]`);
  const search = event.key === "/" && document.querySelector("input[type=search]");
  afterG = event.key === "g";
  if (link instanceof HTMLElement) link.click();
  if (search instanceof HTMLElement) {
    event.preventDefault();
    search.focus();
  }
}

document.addEventListener("click", click);
document.addEventListener("submit", submit);
document.addEventListener("input", edit);
document.addEventListener("keydown", press);
document.addEventListener("visibilitychange", () => schedule(0));
dialog.addEventListener("close", () => dialog.open || dialog.replaceChildren());

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
remember("zone", zone);
followLog();
toastFromLastPage();
schedule(zone === root.dataset.zone ? REFRESH_MS : 0);
