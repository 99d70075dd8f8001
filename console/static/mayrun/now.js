// Puts the rows that the socket sends into Now's lists. A row's button is never replaced, and never
// moves while the pointer is near it.
const GONE_ROW_MS = 5000;
const RESTING_MS = 2000;
const JUST_MOVED_MS = 700;
const ANSWER_MS = 8000;

const board = document.getElementById("now");
const answer = document.getElementById("now-answer");
const rows = () => [...board.querySelectorAll("[data-row]")];
const stateOf = (row) => row.querySelector("[data-state]");
const goneAt = new WeakMap();
const movedAt = new WeakMap();
const startedAt = new WeakMap();

let pointer = null;
document.addEventListener("pointermove", ({ clientX, clientY, pointerType }) => {
  pointer = pointerType === "touch" ? null : { x: clientX, y: clientY, at: performance.now() };
});

// Whether the page can grow or shrink at the height `y` of this list, and leave alone what the
// pointer is on. A pointer that is on its way could be going anywhere.
function isSafe(list, y, { whileMoving }) {
  if (!board.matches(":hover")) return true;
  if (!pointer) return !matchMedia("(hover: hover)").matches;
  if (!whileMoving && performance.now() - pointer.at < RESTING_MS) return false;
  const { left, right } = list.getBoundingClientRect();
  const isOnNoRow = !board.querySelector("[data-row]:hover");
  return pointer.y < y || pointer.x < left || pointer.x > right || (whileMoving && isOnNoRow);
}

function tidy() {
  const places = rows().map((row) => [row, row.offsetTop]);
  for (const row of rows()) {
    const list = row.parentElement;
    const state = stateOf(row);
    if (row.hidden) row.hidden = !isSafe(list, list.getBoundingClientRect().bottom, { whileMoving: true });
    if (!("gone" in state.dataset)) continue;
    if (!goneAt.has(state)) goneAt.set(state, performance.now());
    const isDue = performance.now() - goneAt.get(state) > GONE_ROW_MS && !row.querySelector(":focus-visible");
    if (row.hidden || (isDue && isSafe(list, row.getBoundingClientRect().top, {}))) row.remove();
  }
  for (const [row, top] of places) if (row.offsetTop !== top) movedAt.set(row, performance.now());
}

// Counted from when the server said it, so a wrong clock here does not matter.
function tick() {
  for (const clock of board.querySelectorAll("[data-seconds]")) {
    if (!startedAt.has(clock)) startedAt.set(clock, Date.now() - clock.dataset.seconds * 1000);
    const seconds = Math.floor((Date.now() - startedAt.get(clock)) / 1000);
    const shown = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
    if (clock.textContent !== shown) clock.textContent = shown;
    clock.closest("[data-state]").querySelector("progress")?.setAttribute("value", seconds);
  }
}

document.addEventListener("htmx:wsAfterMessage", () => {
  for (const row of [...document.getElementById("now-arrivals").children]) {
    const known = board.querySelector(`[data-row="${row.dataset.row}"]`);
    row.remove();
    row.hidden = true;
    if (known) stateOf(known).replaceWith(stateOf(row));
    else board.querySelector(`[data-lists="${row.dataset.part}"]`).append(row);
  }
  tidy();
});

let socket = null;
function sayWhatIsShown() {
  const listed = rows().filter((row) => !("gone" in stateOf(row).dataset));
  const versions = Object.fromEntries(listed.map((row) => [row.dataset.row, stateOf(row).dataset.state]));
  socket?.send(JSON.stringify({ versions }));
}
document.addEventListener("htmx:wsOpen", ({ detail }) => {
  socket = detail.socketWrapper;
  sayWhatIsShown();
});
document.addEventListener("htmx:wsClose", () => (socket = null));

let fading;
function fadeAnswer() {
  clearTimeout(fading);
  fading = setTimeout(() => answer.replaceChildren(), ANSWER_MS);
}
// Nothing wakes the socket when an idle session ends.
document.addEventListener("htmx:afterRequest", () => {
  sayWhatIsShown();
  fadeAnswer();
});

// A finger gives no warning, so a press on a row that has only just got there does nothing.
board.addEventListener(
  "click",
  (event) => {
    const row = event.target.closest("button")?.closest("[data-row]");
    if (!event.detail || performance.now() - (movedAt.get(row) ?? -Infinity) > JUST_MOVED_MS) return;
    event.stopPropagation();
    const textContent = "The list had just moved, so nothing was done. Check the row, and press again.";
    answer.replaceChildren(Object.assign(document.createElement("p"), { className: "notice warn", textContent }));
    fadeAnswer();
  },
  { capture: true },
);

tick();
setInterval(() => {
  tick();
  tidy();
}, 500);
