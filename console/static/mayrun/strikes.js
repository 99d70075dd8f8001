// Striking lines and files from a held result. Shift and a click strikes a run of lines.
const boxesOf = (name) => [...document.querySelectorAll(`[name^="${name}"]`)];
const idOf = (box) => `${box.name}-${box.value}`;
const storeKey = () => `strikes-${document.querySelector("[data-request]")?.dataset.request}`;
const stored = () => new Set(JSON.parse(sessionStorage.getItem(storeKey())));

let last = null;
document.addEventListener("click", ({ target, shiftKey }) => {
  const { strikesAll } = target.dataset;
  if (!strikesAll && !target.matches('[name^="strike_"]')) return;
  const boxes = boxesOf(strikesAll ?? target.name);
  if (strikesAll) tick(boxes, boxes.some((box) => !box.checked));
  else if (shiftKey && boxes.includes(last)) {
    const [from, to] = [last, target].map((box) => boxes.indexOf(box)).sort((a, b) => a - b);
    tick(boxes.slice(from, to + 1), target.checked);
  }
  last = target;
  remember();
  show();
});

function tick(boxes, isTicked) {
  for (const box of boxes) box.checked = box.disabled || isTicked;
}

// Like a half-typed reason, ticks survive a reload, and a look at another request.
function remember() {
  const ticked = stored();
  for (const box of boxesOf("strike_")) ticked[box.checked ? "add" : "delete"](idOf(box));
  sessionStorage.setItem(storeKey(), JSON.stringify([...ticked]));
}

// The ticks may be out of sight when Release is pressed, so the bar counts them.
function show() {
  const note = document.getElementById("struck-count");
  if (!note) return;
  const ticked = stored();
  for (const box of boxesOf("strike_")) box.checked = box.disabled || ticked.has(idOf(box));
  const unlisted = { line: 0, file: Number(boxesOf("unlisted")[0]?.value ?? 0) };
  const parts = ["line", "file"].flatMap((noun) => {
    const count = boxesOf(`strike_${noun}`).filter((box) => box.checked).length + unlisted[noun];
    return count ? `${count} ${noun}${count === 1 ? "" : "s"}` : [];
  });
  note.textContent = parts.length ? `${parts.join(" and ")} struck` : "";
}
document.addEventListener("htmx:wsAfterMessage", show);
document.addEventListener("htmx:afterSettle", show);
show();
