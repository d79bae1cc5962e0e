// Keeps each element marked data-live up to date, and says so when that cannot be done.

const REFRESH_MS = 2000;
const SLOWEST_REFRESH_MS = 10_000;
const REST = 5; // a page that is slow to make is left for this many times as long
const PATIENCE_MS = 6000;

const byId = (id) => document.getElementById(id);
const login = byId("login").dataset.login;
const follows = document.querySelector("main[data-live], main [data-live]");
const source = document.querySelector("main").dataset.freshFrom ?? (follows ? location.href : "/pulse");
let timer;

export const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

/** What a person has ticked, scrolled to or chosen is carried over to the new element. */
function replace(old, fresh) {
  const twin = (element) => {
    const attribute = ["id", "name", "href"].find((name) => element.hasAttribute(name));
    return attribute && fresh.querySelector(`[${attribute}="${CSS.escape(element.getAttribute(attribute))}"]`);
  };
  const ticked = [...old.querySelectorAll("input:checked")].map(twin).filter(Boolean);
  const scrolled = [...old.querySelectorAll("[id]")].map((each) => [twin(each), each.scrollLeft, each.scrollTop]);
  const focused = old.contains(document.activeElement) && twin(document.activeElement);
  for (const box of ticked) box.checked = true;
  old.replaceWith(fresh);
  for (const [each, left, top] of scrolled) if (left || top) each?.scrollTo(left, top);
  if (focused) focused.focus({ preventScroll: true });
}

/** The page's forms carry the login that opened it, so none of them can be sent any more. */
function endLogin() {
  byId("ended").hidden = false;
  const signing = "main form:is(:has([name=csrf]), [data-csrf]) button:not([type=button])";
  for (const button of document.querySelectorAll(signing)) button.inert = true;
}

/** True if the station itself has answered, and not only its console. */
async function refresh() {
  const headers = { "X-Refreshes": location.pathname + location.search };
  const response = await fetch(source, { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.redirected) location.reload(); // even viewing needs a login here, and it has ended
  if (!response.ok) return false;
  const page = await parse(response);
  const answered = page.getElementById("stale").hidden;
  if (login && page.getElementById("login").dataset.login !== login) endLogin();
  for (const old of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(old.id);
    if (fresh && !fresh.isEqualNode(old)) replace(old, fresh);
  }
  document.dispatchEvent(new Event("refreshed"));
  return answered;
}

/** No good news stays on the screen once it may be out of date. */
function forgetStates(words) {
  for (const state of document.querySelectorAll("[data-state]")) {
    Object.assign(state, { className: "dim", textContent: words });
  }
}

async function keepFresh() {
  const began = performance.now();
  if (document.hidden) return forgetStates("Asking…");
  const answered = await refresh().catch(() => false);
  byId("stale").hidden = answered;
  if (!answered) forgetStates("No answer");
  const rest = answered ? REST * (performance.now() - began) : 0;
  clearTimeout(timer);
  timer = setTimeout(keepFresh, Math.min(Math.max(rest, REFRESH_MS), SLOWEST_REFRESH_MS));
}

// A tablet that wakes must not show what it knew when it went to sleep.
document.addEventListener("visibilitychange", keepFresh);
timer = setTimeout(keepFresh, REFRESH_MS);
