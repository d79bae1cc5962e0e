// Keeps what an inspector has entered in the browser until the station has recorded it, so that it survives
// leaving the page, an expired login and a restart of the station. Each login has drafts of its own.

const PREFIX = "draft ";
const KEPT_MS = 14 * 24 * 3600 * 1000;
const NOT_ENTERED = ["csrf", "supersedes", "history", "newest", "overrules", "typed"];
const CHANGES = ["input", "sent", "refused"];
const DRAWN = /^missed\d+/;

const read = (key) => JSON.parse(localStorage.getItem(key));

export function fill(form, cards, fields) {
  for (const [name, value] of Object.entries(fields)) {
    if (name.match(DRAWN)?.[0] !== name) continue;
    const points = value.split(" ").map((point) => point.split(",").map(Number));
    cards.add(Number(fields[`${name}-view`]), points, name);
  }
  for (const field of form.querySelectorAll("input[name], textarea")) {
    if (field.matches("[type=radio], [type=checkbox]")) field.checked = fields[field.name] === field.value;
    else if (field.name in fields) field.value = fields[field.name];
  }
}

/** A draft must not hide the cracks of a decision that was recorded after it was begun. */
function withCracksOf(start, draft) {
  const numbers = Object.keys(draft).map((name) => Number(name.match(/^missed(\d+)/)?.[1] ?? 0));
  const renamed = (name) => name.replace(/(?<=^missed)\d+/, (number) => Number(number) + Math.max(0, ...numbers));
  const isNew = (name) => !DRAWN.test(name) || !Object.values(draft).includes(start[name.match(DRAWN)[0]]);
  const cracks = Object.entries(start).filter(([name, value]) => value !== "not" && isNew(name));
  return { ...draft, ...Object.fromEntries(cracks.map(([name, value]) => [renamed(name), value])) };
}

/** Starts keeping the form. Returns the fields to begin with: those that were kept before, or else `start`. */
export function keepDraft(form, start) {
  const key = PREFIX + form.dataset.draft;
  const supersedes = form.elements.supersedes.value;
  const before = []; // the draft as each change found it
  for (const old of Object.keys(localStorage)) {
    if (old.startsWith(PREFIX) && Date.now() - read(old).time > KEPT_MS) localStorage.removeItem(old);
  }

  function save({ timeStamp, type }) {
    const fields = Object.fromEntries([...new FormData(form)].filter(([name]) => !NOT_ENTERED.includes(name)));
    before.push({ timeStamp, text: localStorage.getItem(key) });
    localStorage.setItem(key, JSON.stringify({ time: Date.now(), supersedes, fields, sent: type === "sent" }));
  }
  function endWith(text) {
    for (const change of CHANGES) form.removeEventListener(change, save);
    if (text) localStorage.setItem(key, text);
    else localStorage.removeItem(key);
  }
  for (const change of CHANGES) form.addEventListener(change, save);
  form.addEventListener("recorded", () => endWith(null));
  // Whatever a reader's characters did, in a field or as shortcuts, is undone.
  document.addEventListener("scanned", ({ detail: since }) => {
    const first = before.find(({ timeStamp }) => timeStamp >= since);
    if (first) endWith(first.text);
  });

  // It was sent, no answer came, and yet this login has a decision that follows the one that it followed.
  const arrived = read(key)?.sent && JSON.parse(form.dataset.own).includes(read(key).supersedes || null);
  form.querySelector(".arrived").hidden = !arrived;
  if (arrived) localStorage.removeItem(key);

  const kept = read(key);
  const notice = form.querySelector(".restored");
  notice.hidden = !kept;
  notice.querySelector("button").addEventListener("click", () => {
    endWith(null);
    location.reload();
  });
  if (!kept) return start;
  return kept.supersedes === supersedes ? kept.fields : withCracksOf(start, kept.fields);
}
