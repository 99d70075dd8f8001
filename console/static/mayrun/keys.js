// A key presses whatever has it as its data-key. keys.html lists them.

// A key meant for the last request must not decide the one that has just appeared.
const SETTLING_MS = 400;
let shownAt = 0;
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id === "pane") shownAt = performance.now();
});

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

function whileTyping(event) {
  if (event.key === "Escape") event.target.blur();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.id === "reason") {
    document.querySelector('[data-key="x"]')?.click();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.target.matches("input, textarea, select")) return whileTyping(event);
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (Object.hasOwn(MOVES, event.key)) return MOVES[event.key]();

  const control = document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  if (!control?.checkVisibility() || event.repeat) return;
  event.preventDefault();
  if (control.matches("input, textarea")) control.focus();
  else if (!control.closest(".decide") || performance.now() - shownAt > SETTLING_MS) control.click();
});
