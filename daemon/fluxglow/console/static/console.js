// What every page does: keys, keeping itself up to date, and sending a form without losing what was entered.

const REFRESH_MS = 2000;
const PATIENCE_MS = 15000;
const BURST_MS = 300;

const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

const actions = [];
let deafUntil = 0;

/** Calls `action` with each key that is not being typed into a field. It returns true if it used the key. */
export const onKey = (action) => actions.push(action);

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (key === "escape") document.activeElement.blur();
  const typing = event.target.matches("textarea, select, input:not([type=radio], [type=checkbox], [type=range])");
  const chord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (typing || chord) return;
  // A barcode reader types a part's id and then Enter, which could spell a decision. So a character that
  // means nothing here silences the keys that follow hard on it.
  const deaf = event.timeStamp < deafUntil;
  const used = !deaf && actions.map((action) => action(key)).includes(true);
  if (deaf || (!used && /^\S$/.test(key))) deafUntil = event.timeStamp + BURST_MS;
  if (deaf || used) event.preventDefault();
});

onKey((key) => {
  const target = document.querySelector(`[data-key~="${CSS.escape(key)}"]`);
  // What cannot be undone takes Enter as well, since a glove hits keys by accident.
  if (target) target.matches("[data-confirm]") ? target.focus() : target.click();
  const rows = [...document.querySelectorAll("[data-row]")];
  const step = { j: 1, k: -1 }[key];
  if (step) rows[Math.max(rows.indexOf(document.activeElement) + step, 0)]?.focus();
  return Boolean(target || step);
});

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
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

async function keepFresh() {
  if (!document.hidden) {
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepFresh, REFRESH_MS);
}

if (document.querySelector("main[data-live], main [data-live]")) setTimeout(keepFresh, REFRESH_MS);

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  const response = await fetch(form.action, { method: "POST", body });
  if (response.ok) return location.assign(response.url);
  const page = await parse(response);
  return (page.getElementById("refusal") ?? page.body).textContent;
}

for (const form of document.querySelectorAll("form[data-in-place]")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    const silence = "The station does not answer. Load the page again to see whether this was recorded.";
    const refusal = await send(form, event.submitter).catch(() => silence);
    if (!refusal) return;
    Object.assign(form.querySelector("[role=alert]"), { textContent: refusal, hidden: false });
    form.ariaBusy = null;
  });
}

document.getElementById("print")?.addEventListener("click", () => print());
// A page that the Back button restores would show a decision that is no longer in force.
addEventListener("pageshow", (event) => event.persisted && location.reload());
