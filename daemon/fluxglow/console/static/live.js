// Keeps each element marked data-live up to date, and says so when that cannot be done.

const REFRESH_MS = 2000;
const PATIENCE_MS = 6000;

export const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

async function refresh() {
  const source = document.querySelector("main").dataset.freshFrom ?? location.href;
  const response = await fetch(source, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.redirected) location.reload(); // the login has expired
  if (!response.ok) throw new Error(response.statusText);
  const page = await parse(response);
  const focused = document.activeElement.closest("[data-live] a")?.getAttribute("href");
  for (const old of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(old.id);
    if (!fresh.isEqualNode(old)) old.replaceWith(fresh);
  }
  if (focused) document.querySelector(`main a[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

/** No good news stays on the screen once it may be out of date. */
function forgetStates(words) {
  for (const state of document.querySelectorAll("[data-state]")) {
    Object.assign(state, { className: "dim", textContent: words });
  }
}

async function keepFresh() {
  if (document.hidden) {
    forgetStates("Asking…");
  } else {
    const answered = await refresh().then(() => true, () => false);
    document.getElementById("stale").hidden = answered;
    if (!answered) forgetStates("No answer");
  }
  setTimeout(keepFresh, REFRESH_MS);
}

if (document.querySelector("main[data-live], main [data-live]")) setTimeout(keepFresh, REFRESH_MS);
