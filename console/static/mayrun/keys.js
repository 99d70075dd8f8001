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
  if (event.detail.elt.dataset.key !== "a" || performance.now() - editedAt > REREADING_MS) return;
  event.preventDefault();
  document.getElementById("bar-error").textContent = "The code has just been edited. Read it again.";
});

// The second half of a double click on Approve must not release what nobody has seen.
document.addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest("[data-no-double-click]") && event.stopPropagation(),
  { capture: true },
);

function step(by) {
  const rows = [...document.querySelectorAll("#rows a")];
  const next = rows[rows.findIndex((row) => row.hasAttribute("aria-current")) + by];
  next?.scrollIntoView({ block: "nearest" });
  next?.click();
}

let lastFinding = null;
function nextFinding() {
  const lines = [...document.querySelectorAll(".line.flagged")];
  lastFinding = lines[(lines.indexOf(lastFinding) + 1) % lines.length];
  lastFinding?.scrollIntoView({ block: "center" });
}

const MOVES = { j: () => step(1), k: () => step(-1), f: nextFinding };

// The box in which a reason is being written. If a colleague decides first it vanishes, and the
// rest of the sentence must not turn into shortcuts.
let writingIn = null;
document.addEventListener("focusin", ({ target }) => (writingIn = target.dataset.draft ? target : null));
document.addEventListener("pointerdown", ({ target }) => (writingIn = target.dataset.draft ? target : null));

function whileTyping(event) {
  // A sent reason keeps the focus in case sending fails, but its writer need not wait to move on.
  const isSent = event.target.form?.querySelector('[data-key="x"].htmx-request');
  if (isSent && Object.hasOwn(MOVES, event.key)) {
    event.preventDefault();
    return MOVES[event.key]();
  }
  const sends = event.key === "Enter" && (event.ctrlKey || event.metaKey);
  if (event.key === "Escape") event.target.blur();
  if (sends) event.target.form?.querySelector('[data-key="x"], [data-closes-sheet]')?.click();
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
  if (event.target.matches('input:not([name^="strike_"]), textarea, select')) return whileTyping(event);
  if (writingIn && !writingIn.isConnected) return whileInterrupted(event);
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (Object.hasOwn(MOVES, event.key)) return MOVES[event.key]();

  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!control?.checkVisibility() || event.repeat) return;
  event.preventDefault();
  if (control.matches("input, textarea, select")) control.focus();
  else if (!control.matches("[data-settling] .decide [hx-post]")) control.click();
});
