// Tells a person's keys from a barcode reader's. A reader is a keyboard that types an id very fast, and an id
// such as R-1001 spells shortcuts. So no character acts until a pause has shown that a person typed it.

const READER_GAP_MS = 120; // readers leave 0 to 100 ms between characters
const FIELD_GAP_MS = 50; // a typist in a field can beat the gap above, but not this one
const SLOW_GAP_MS = 400; // a reader on a poor radio link, whose keys are as slow as a person's
const FIELDS = "textarea, select, input:not([type=radio], [type=checkbox], [type=range])";

const actions = [];
let held = ""; // characters that wait for the pause
let timer;
let run = { text: "", at: -Infinity }; // the latest characters, with no long gap between them

/** Calls `action` with each key that a person presses outside a field. It returns true if it used the key. */
export const onKey = (action) => actions.push(action);

function act(key) {
  // What cannot be undone waits for Enter, and any other key withdraws it.
  if (key !== "enter" && key !== "tab") document.activeElement.closest("[data-confirm]")?.blur();
  return actions.map((action) => action(key)).includes(true);
}

function find(id) {
  held = "";
  clearTimeout(timer);
  document.activeElement.blur();
  location.assign(`/find?${new URLSearchParams({ part: id })}`);
}

const hasNumber = (text) => text.length >= 3 && /\d/.test(text);

// A person in a hurry repeats a key, or rolls over two.
const isId = (text) => hasNumber(text) || new Set(text).size > 2;

function release() {
  clearTimeout(timer);
  if (isId(held)) return find(run.text || held); // some readers send no Enter
  // A character that means nothing here is part of an id, and so are those that follow hard on it.
  for (const key of held.toLowerCase()) run.silenced ||= !act(key);
  held = "";
}

function extendRun({ key, target, timeStamp }, gapMs) {
  if (timeStamp - run.at > gapMs) run = { text: "", before: target.value };
  run.at = timeStamp;
  if (key.length === 1) run.text += key;
}

function inField(event) {
  const field = event.target;
  if (event.key === "Escape") return field.blur();
  if (field.closest("[data-takes-scans]")) return;
  extendRun(event, FIELD_GAP_MS);
  const { text, before } = run;
  if (event.key.length > 1) run.at = -Infinity;
  if (event.key !== "Enter" || text.length < 4) return;
  event.preventDefault();
  field.value = before;
  field.dispatchEvent(new Event("input", { bubbles: true }));
  find(text);
}

function onPage(event) {
  const { key } = event;
  const character = key.length === 1 && (key !== " " || held !== "");
  if (event.repeat && (character || key === "Enter")) return event.preventDefault();
  extendRun(event, SLOW_GAP_MS);
  if (character) {
    event.preventDefault();
    held += key;
    clearTimeout(timer);
    // A reader that stutters must not open the part whose id is the start of this one.
    timer = setTimeout(release, isId(held) ? SLOW_GAP_MS : READER_GAP_MS);
    return;
  }
  const scanned = held.length > 1 || hasNumber(run.text);
  if (scanned && (key === "Enter" || key === "Tab")) {
    event.preventDefault();
    find(run.text || held);
  } else {
    release();
    if (act(key.toLowerCase())) event.preventDefault();
  }
  if (key !== " ") run = { text: "", at: -Infinity }; // an id may have a space in it
}

document.addEventListener("keydown", (event) => {
  const chord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState?.("AltGraph");
  if (chord || !event.key || ["Shift", "CapsLock", "AltGraph"].includes(event.key)) return;
  if (event.target.matches(FIELDS)) inField(event);
  else onPage(event);
});
