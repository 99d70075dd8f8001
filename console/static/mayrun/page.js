// Small behaviours that any page may use. The CSP allows no inline script, so they hang on data attributes.

document.cookie = `mayrun_zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=${document.documentElement.dataset.root}; max-age=31536000; samesite=lax`;

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", async ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();

  const filler = target.closest("[data-fills]");
  if (filler) {
    const box = document.getElementById(filler.dataset.fills);
    // What was typed is kept.
    if (!box.value.includes(filler.textContent)) box.value = `${box.value} ${filler.textContent}`.trim();
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }

  const copier = target.closest("[data-copies]");
  if (copier) {
    const source = document.getElementById(copier.dataset.copies);
    getSelection().selectAllChildren(source);
    await navigator.clipboard.writeText(source.textContent);
    copier.textContent = "Copied";
  }
});

// As the filter `countdown` words it.
function timeLeft(seconds) {
  if (seconds >= 3 * 86400) return `${Math.floor(seconds / 86400)} days`;
  if (seconds >= 7200) return `${Math.floor(seconds / 3600)} h`;
  const minutes = Math.floor(seconds / 60);
  return seconds >= 3600 ? `${minutes} min` : `${minutes}:${String(seconds % 60).padStart(2, "0")}`;
}

// Counted from when the server said it, so a wrong clock here does not matter.
const deadlines = new WeakMap();
// They are looked for only when the page has gained elements, since long code makes that slow.
let clocks = null;
new MutationObserver((changes) => {
  if (changes.some(({ addedNodes }) => [...addedNodes].some((node) => node instanceof Element))) clocks = null;
}).observe(document.body, { childList: true, subtree: true });
setInterval(() => {
  for (const clock of (clocks ??= document.querySelectorAll("[data-seconds-left]"))) {
    if (!deadlines.has(clock)) deadlines.set(clock, Date.now() + clock.dataset.secondsLeft * 1000);
    const seconds = Math.max(0, Math.round((deadlines.get(clock) - Date.now()) / 1000));
    const shown = timeLeft(seconds);
    if (clock.textContent !== shown) clock.textContent = shown;
  }
}, 500);

// Previews and the editor open in one sheet, which no live update touches.
document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id === "sheet" && !target.open) target.showModal();
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.xhr.status !== 200) return;
  if (detail.elt.matches("[data-closes-sheet]")) document.getElementById("sheet").close();
});

// A run comes into view only for the reviewer who started it.
let awaited = null;
document.addEventListener("htmx:beforeRequest", ({ detail }) => {
  // What the page fetches by itself is no sign that its reader has moved on.
  if (!detail.elt.matches("[hx-trigger^='load']")) awaited = detail.elt.dataset.reveals;
});
document.addEventListener("htmx:wsAfterMessage", () => {
  const held = document.querySelector("#draft, #changes");
  const panel = awaited && (held ?? document.getElementById(awaited));
  if (!panel) return;
  panel.scrollIntoView({ block: held ? "start" : "nearest" });
  if (held || panel.querySelector("[data-ended]")) awaited = null;
});
for (const takingOver of ["wheel", "touchmove"]) document.addEventListener(takingOver, () => (awaited = null));

document.addEventListener("change", async ({ target }) => {
  if (target.matches("[data-submits]")) target.form.requestSubmit();
  if (target.dataset.loadsInto && target.files[0]) {
    document.getElementById(target.dataset.loadsInto).value = await target.files[0].text();
  }
});
