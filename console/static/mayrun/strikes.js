// Striking lines and files from a held result. Shift and a click strikes a run of lines.
let last = null;
document.addEventListener("click", ({ target, shiftKey }) => {
  if (!target.matches('[name^="strike_"]')) return;
  const boxes = [...document.getElementsByName(target.name)];
  if (shiftKey && boxes.includes(last)) {
    const [from, to] = [last, target].map((box) => boxes.indexOf(box)).sort((a, b) => a - b);
    for (const box of boxes.slice(from, to + 1)) box.checked = box.disabled || target.checked;
  }
  last = target;
  count();
});

// The ticks may be out of sight when Release is pressed, so the bar counts them.
function count() {
  const note = document.getElementById("struck-count");
  if (!note) return;
  const parts = ["line", "file"].flatMap((noun) => {
    const ticked = document.querySelectorAll(`[name="strike_${noun}"]:checked`).length;
    return ticked ? `${ticked} ${noun}${ticked === 1 ? "" : "s"}` : [];
  });
  note.textContent = parts.length ? `${parts.join(" and ")} struck` : "";
}
document.addEventListener("htmx:wsAfterMessage", count);
document.addEventListener("htmx:afterSettle", count);
