// Tells a person's keys from a barcode reader's. A reader is a keyboard, and an id such as R-1001 spells
// shortcuts. So a capital is never a shortcut, and no character acts until a pause shows that it came alone.

const READER_GAP_MS = 120; // most readers leave 0 to 100 ms between characters
const FIELD_GAP_MS = 50; // a typist in a field can beat the gap above, but not this one
const STUTTER_MS = 400; // a reader on a poor radio link
const SLOWEST_MS = 1500; // a reader that is set to be slow, or a person who types an id
const FIELDS = "textarea, select, input:not([type=radio], [type=checkbox], [type=range])";

const actions = [];
const spelling = document.getElementById("spelling");
let typed = []; // the latest characters. Each is `waiting` to act, was `unused`, or `spells` an id
let previous = { key: "", timeStamp: -Infinity };
let deafUntil = 0;
let timer;

/** Calls `action` with each key that a person presses outside a field. It returns true if it used the key. */
export const onKey = (action) => actions.push(action);

/** What was typed before the Enter that is being acted on. */
export let entered = "";

const textOf = (characters) => characters.map(({ key }) => key).join("");
const gaps = () => typed.slice(1).map(({ at }, n) => at - typed[n].at);
const pace = () => gaps().toSorted((one, other) => one - other)[Math.floor((typed.length - 2) / 2)] ?? Infinity;

/** The latest characters, but not a person's keys that a reader has followed closely. */
function word() {
  const longest = Math.max(STUTTER_MS, 2 * pace());
  return typed.slice(gaps().findLastIndex((gap, n) => gap > longest && !typed[n].spells) + 1);
}

function forget() {
  clearTimeout(timer);
  typed = [];
  spelling.hidden = true;
}

function find(id) {
  forget();
  deafUntil = id.at(-1).at + SLOWEST_MS; // to whatever else the reader ends with
  document.activeElement.blur();
  document.dispatchEvent(new CustomEvent("scanned", { detail: id[0].at }));
  location.assign(`/find?${new URLSearchParams({ part: textOf(id) })}`);
}

/** What cannot be undone waits for Enter, and any other key withdraws it. */
const withdraw = () => document.activeElement.closest("[data-confirm]")?.blur();

function act(key) {
  if (key !== "enter" && key !== "tab") withdraw();
  return actions.map((action) => action(key)).includes(true);
}

function release() {
  clearTimeout(timer);
  for (const each of typed.filter(({ waiting }) => waiting)) {
    Object.assign(each, { waiting: false, unused: !act(each.key.toLowerCase()) });
  }
}

/** Caps Lock turns a person's letters into capitals, and a reader's capitals into small letters. */
function isCapital(event) {
  const { key, shiftKey } = event;
  const letter = key.toLowerCase() !== key.toUpperCase();
  return letter && (shiftKey || (key !== key.toLowerCase() && !event.getModifierState("CapsLock")));
}

function addCharacter(event) {
  const { key, timeStamp: at } = event;
  const afterUnused = typed.at(-1)?.unused && at - typed.at(-1).at < STUTTER_MS;
  const added = { key, at, waiting: true };
  typed.push(added);
  // A person in a hurry repeats a key, or rolls over two.
  const burst = textOf(typed.filter(({ waiting }) => waiting));
  const spelt = new Set(burst).size > 2 || /\d{3}/.test(burst) || !spelling.hidden;
  clearTimeout(timer);
  if (!(spelt || afterUnused || isCapital(event) || /[2-9]/.test(key))) {
    timer = setTimeout(release, READER_GAP_MS);
    return;
  }
  added.spells = true;
  withdraw();
  const id = word();
  spelling.querySelector("b").textContent = textOf(id);
  spelling.hidden = false;
  // Some readers send no Enter.
  timer = setTimeout(() => (id.length > 2 ? find(id) : forget()), pace() < READER_GAP_MS ? STUTTER_MS : SLOWEST_MS);
}

function onPage(event) {
  const { key, timeStamp } = event;
  const waiting = typed.filter((each) => each.waiting).length;
  const character = key.length === 1 && (key !== " " || waiting > 0);
  if (character || (event.repeat && key === "Enter")) {
    event.preventDefault();
    return event.repeat || addCharacter(event);
  }
  const id = word();
  const ends = key === "Enter" || key === "Tab";
  if (ends && (!spelling.hidden || waiting > 1 || /\d{3}/.test(textOf(id)))) {
    event.preventDefault();
    return find(id);
  }
  if (spelling.hidden) release();
  forget();
  // Nobody means an Enter that comes before they can have seen what it confirms.
  const hasty = timeStamp - previous.timeStamp < (previous.key === "Tab" ? STUTTER_MS : READER_GAP_MS);
  const unmeant = key === "Enter" && hasty && document.activeElement.matches("[data-confirm]");
  if (unmeant || act(key.toLowerCase())) event.preventDefault();
  entered = key === "Enter" ? textOf(id) : "";
}

function inField(event) {
  const { key, target, timeStamp: at } = event;
  if (at - previous.timeStamp > FIELD_GAP_MS) forget();
  if (key.length === 1) return typed.push({ key, at });
  if (key === "Escape") target.blur();
  if (key !== "Enter" || typed.length < 4 || target.closest("[data-takes-scans]")) return forget();
  event.preventDefault();
  find(typed);
}

document.addEventListener("keydown", (event) => {
  const { key, timeStamp } = event;
  const chord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState?.("AltGraph");
  if (chord || !key || ["Shift", "CapsLock", "AltGraph"].includes(key)) return;
  if (timeStamp < deafUntil) return event.preventDefault();
  if (timeStamp - previous.timeStamp > SLOWEST_MS) forget();
  if (event.target.matches(FIELDS)) inField(event);
  else onPage(event);
  previous = { key, timeStamp };
});
document.addEventListener("pointerdown", () => {
  entered = "";
  if (spelling.hidden) release();
  forget();
});
