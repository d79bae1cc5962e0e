// Keeps what an inspector has entered in the browser until the station has recorded it, so that it survives
// leaving the page, an expired login and a restart of the station. Each login has drafts of its own.

const PREFIX = "draft ";
const KEPT_MS = 14 * 24 * 3600 * 1000;
const NOT_ENTERED = ["csrf", "supersedes"];

const read = (key) => JSON.parse(localStorage.getItem(key));

export function fill(form, cards, fields) {
  for (const [name, value] of Object.entries(fields)) {
    if (!/^missed\d+$/.test(name)) continue;
    const points = value.split(" ").map((point) => point.split(",").map(Number));
    cards.add(Number(fields[`${name}-view`]), points, name);
  }
  for (const field of form.querySelectorAll("input[name], textarea")) {
    if (field.matches("[type=radio], [type=checkbox]")) field.checked = fields[field.name] === field.value;
    else if (field.name in fields) field.value = fields[field.name];
  }
}

/** Starts keeping the form, and returns the fields that were kept before, if any. */
export function keepDraft(form) {
  const key = PREFIX + form.dataset.draft;
  for (const old of Object.keys(localStorage)) {
    if (old.startsWith(PREFIX) && Date.now() - read(old).time > KEPT_MS) localStorage.removeItem(old);
  }

  function save() {
    const entered = [...new FormData(form)].filter(([name]) => !NOT_ENTERED.includes(name));
    localStorage.setItem(key, JSON.stringify({ time: Date.now(), fields: Object.fromEntries(entered) }));
  }
  function discard() {
    form.removeEventListener("input", save);
    localStorage.removeItem(key);
  }
  form.addEventListener("input", save);
  form.addEventListener("recorded", discard);

  const kept = read(key)?.fields;
  const notice = form.querySelector(".restored");
  notice.hidden = !kept;
  notice.querySelector("button").addEventListener("click", () => {
    discard();
    location.reload();
  });
  return kept;
}
