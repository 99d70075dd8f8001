// A key presses whatever has it as its data-key. keys.html lists them.

// A key meant for the last request must not decide the one that has just appeared.
const SETTLING_MS = 400;
let settling;
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id !== "pane") return;
  target.dataset.settling = "";
  clearTimeout(settling);
  settling = setTimeout(() => delete target.dataset.settling, SETTLING_MS);
});

// Nor may a key or a click meant for the old code approve a colleague's edit of it.
const REREADING_MS = 1500;
let editedAt = -Infinity;
document.addEventListener("htmx:oobBeforeSwap", ({ detail: { target, fragment } }) => {
  const [before, after] = [target, fragment].map((part) => part.querySelector('[name="digest"]')?.value);
  if (before && after && before !== after) editedAt = performance.now();
});
document.addEventListener("htmx:confirm", (event) => {
  const control = event.detail.triggeringEvent?.submitter ?? event.detail.elt;
  if (!control.matches('[data-key="a"], .decides') || performance.now() - editedAt > REREADING_MS) return;
  event.preventDefault();
  document.getElementById("bar-error").textContent = "The code has just been edited. Read it again.";
});

// With nothing to ask yet, Ask opens the box. Otherwise the question would be typed as shortcuts.
// It is known by its draft, so that a redrawn box still asks, and does not reject.
let asking = null;
document.addEventListener("htmx:confirm", (event) => {
  if (event.detail.elt.dataset.key === "w" && beginsAQuestion()) event.preventDefault();
});
function beginsAQuestion() {
  const box = document.getElementById("reason");
  if (box.value.trim()) return false;
  box.focus();
  asking = box.dataset.draft;
  box.placeholder = "Your question. Ctrl+Enter asks it";
  return true;
}

// The second half of a double click on Approve must not release what nobody has seen.
document.addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest("[data-no-double-click]") && event.stopPropagation(),
  { capture: true },
);

const rows = () => [...document.querySelectorAll("#rows li")];
const currentRow = () => document.querySelector("#rows [aria-current]")?.parentElement;

function open(row) {
  row?.scrollIntoView({ block: "nearest" });
  row?.firstElementChild.click();
}

// Set once the open request has been answered from here, with its row as it then was.
let answered = null;
document.addEventListener("htmx:beforeRequest", ({ detail: { elt } }) => {
  if (elt.matches('.decides, [data-closes-sheet], .bar :is([data-key="a"], [data-key="x"], [data-key="y"], [data-key="w"])')) {
    answered = { row: currentRow(), at: performance.now() };
  }
});
document.addEventListener("htmx:afterSwap", ({ target }) => target.id === "pane" && (answered = null));

// Only the console can say whether a group has members left, so `j` gives it this long to.
const ANSWER_MS = 1000;
let retry;
function next() {
  clearTimeout(retry);
  const [all, current] = [rows(), currentRow()];
  const at = all.indexOf(current);
  if (document.getElementById("list")?.dataset.tab === "history") return open(all[at + 1]);
  if (current?.dataset.count > 1 && answered?.row === current && performance.now() - answered.at < ANSWER_MS) {
    const waitingFor = answered;
    retry = setTimeout(() => answered === waitingFor && next(), 20);
    return;
  }
  const waits = (row) => row?.dataset.due;
  const isDone = answered || !document.querySelector(".bar .decide");
  const shown = document.querySelector("[data-request]")?.dataset.request;
  if (isDone && waits(current) && current.id !== `row-${shown}`) return open(current);
  const earlier = isDone ? all.slice(0, Math.max(at, 0)) : [];
  open([...all.slice(at + 1), ...earlier].find(waits) ?? all[at + 1]);
}

function previous() {
  clearTimeout(retry);
  const all = rows();
  open(all[all.indexOf(currentRow()) - 1]);
}

let lastFinding = null;
function nextFinding() {
  const lines = [...document.querySelectorAll(".line.flagged")];
  lastFinding = lines[(lines.indexOf(lastFinding) + 1) % lines.length];
  lastFinding?.scrollIntoView({ block: "center" });
}

const MOVES = { j: next, k: previous, f: nextFinding };

// Caps Lock must not turn Approve into Approve all.
function keyOf(event) {
  if (!/^[a-z]$/i.test(event.key) || !event.getModifierState("CapsLock")) return event.key;
  return event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
}

// The box in which a reason is being written. If a colleague decides first it vanishes, and the
// rest of the sentence must not turn into shortcuts.
let writingIn = null;
document.addEventListener("focusin", ({ target }) => (writingIn = target.dataset.draft ? target : null));
document.addEventListener("pointerdown", ({ target }) => (writingIn = target.dataset.draft ? target : null));

function whileTyping(event) {
  // A sent reason keeps the focus in case sending fails, but its writer need not wait to move on.
  const isSent = event.target.form?.querySelector(':is([data-key="x"], [data-key="w"]).htmx-request');
  if (isSent && Object.hasOwn(MOVES, keyOf(event))) {
    event.preventDefault();
    return MOVES[keyOf(event)]();
  }
  const sends = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (event.key === "Escape") event.target.blur();
  const key = asking && asking === event.target.dataset.draft ? "w" : "x";
  if (sends) event.target.form?.querySelector(`[data-key="${key}"], [data-closes-sheet], [data-sends]`)?.click();
  writingIn = sends || event.key === "Escape" || !event.target.dataset.draft ? null : event.target;
}

function whileInterrupted(event) {
  const note = document.getElementById("bar-error");
  note.textContent = `This request ended as you wrote “${writingIn.value}”. Press Esc to use the keys again.`;
  if (event.key !== "Escape") return;
  writingIn = null;
  note.textContent = "";
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches('input:not([type="checkbox"]), textarea, select')) return whileTyping(event);
  if (writingIn && !writingIn.isConnected) return whileInterrupted(event);
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const key = keyOf(event);
  if (Object.hasOwn(MOVES, key)) return MOVES[key]();

  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!control?.checkVisibility() || event.repeat) return;
  event.preventDefault();
  if (key === "r" && asking) [asking, control.placeholder] = [null, control.dataset.placeholder];
  if (control.matches("input, textarea, select")) return control.focus();
  if (key === "w" && beginsAQuestion()) return;
  if (!control.matches("[data-settling] :is(.decide [hx-post], .decides)")) return control.click();
  document.getElementById("bar-error").textContent = "Not decided: this request had only just opened. Press again.";
});
