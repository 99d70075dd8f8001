// A group's members are fixed when they are drawn. This tells what has happened to the group since.
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const listed = (text) => text?.split(" ").filter(Boolean) ?? [];
const shownRequest = () => document.querySelector("[data-request]");
const boxOf = (row) => row.querySelector('[name="member"]');
// A live region speaks whenever its text is set.
const say = (element, text) => element.textContent === text || (element.textContent = text);

// One that was left out stays so after a reload, or a look at its own page.
const leftOutKey = (row) => `left-out-${row.dataset.member}`;
document.addEventListener("change", ({ target }) => {
  if (target.name !== "member") return;
  const key = leftOutKey(target.closest("[data-member]"));
  if (target.checked) sessionStorage.removeItem(key);
  else sessionStorage.setItem(key, "yes");
  update();
});

function markMembers(rows, waiting, away) {
  const gone = [];
  for (const row of rows) {
    const { member } = row.dataset;
    if (!waiting.has(member) && !row.classList.contains("gone")) gone.push(["gone", member]);
    row.classList.toggle("gone", !waiting.has(member));
    row.querySelector("[data-away-mark]")?.toggleAttribute("hidden", !away.has(member));
    const box = boxOf(row);
    if (!box) continue;
    box.disabled = row.classList.contains("gone");
    box.checked = !box.disabled && !sessionStorage.getItem(leftOutKey(row));
  }
  if (gone.length) showFates(gone);
}

async function showFates(gone) {
  const panel = byId("members");
  const answer = await fetch(`${panel.dataset.address}?${new URLSearchParams(gone)}`, { redirect: "manual" }).catch(() => null);
  const html = answer?.ok && (await answer.text());
  if (html && panel.isConnected) htmx.swap(panel, html, { swapStyle: "none" });
}

function countCovered(rows) {
  const ticked = rows.filter((row) => boxOf(row)?.checked);
  const stakes = [document.querySelector(".for-all"), ...ticked].flatMap((each) => listed(each?.dataset.stakes));
  for (const number of all("#covered [data-count]")) {
    const { count: stake } = number.dataset;
    const count = stake ? stakes.filter((each) => each === stake).length : ticked.length;
    say(number, String(count));
    number.parentElement.classList.toggle("none", Boolean(stake) && !count);
  }
}

function announce(count, hasMembers) {
  const note = byId("arrivals");
  if (!note) return;
  note.hidden = !count;
  const arrived = `${count} more ${count === 1 ? "has" : "have"} arrived`;
  say(note.firstElementChild, hasMembers ? `${arrived}, not yet included.` : `${arrived} with this code.`);
  say(note.lastElementChild, count === 1 ? "Show it" : "Show them");
}

function update() {
  const [panel, news] = [byId("members"), document.querySelector("[data-group]")];
  if (!panel || !news) return;
  const rows = all("[data-member]");
  const waiting = new Set(listed(news.dataset.group));
  markMembers(rows, waiting, new Set(listed(news.dataset.away)));
  countCovered(rows);
  const known = new Set([...rows.map((row) => row.dataset.member), ...listed(panel.dataset.beyond)]);
  announce([...waiting].filter((id) => !known.has(id)).length, rows.length > 0);

  // The buttons last as long as plain Approve does, and for the same code.
  const decision = byId(`decision-${shownRequest().dataset.request}`);
  const buttons = byId("for-all");
  if (buttons) buttons.hidden = buttons.dataset.forDigest !== decision.querySelector('[name="digest"]')?.value;
  for (const box of rows.map(boxOf).filter(Boolean)) box.disabled ||= Boolean(buttons?.hidden);
  const approveAll = buttons?.querySelector('[data-key="A"]');
  if (approveAll) approveAll.disabled = Boolean(decision.querySelector('[data-key="a"]')?.disabled);
}

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("#arrivals button")) return;
  await htmx.ajax("GET", byId("members").dataset.address, { source: target, target: "#members", swap: "outerHTML" });
  byId("members")?.focus({ preventScroll: true });
  byId("members")?.scrollIntoView({ block: "end" });
});

// The next request comes with its diff from the one just read. On a phone, the list lies between.
function noteAsRead() {
  if (shownRequest()?.checkVisibility()) sessionStorage.setItem("last-read", shownRequest().dataset.request);
}
document.addEventListener("htmx:configRequest", ({ detail }) => {
  const id = sessionStorage.getItem("last-read");
  if (id && detail.target?.id === "pane") detail.headers["Mayrun-Last-Read"] = id;
});

// A diff of the code as it was must not stand above an edit of it.
function dropStaleTwin() {
  const twin = byId("twin");
  if (twin && twin.dataset.forCode !== byId(`code-${shownRequest().dataset.request}`).dataset.version) twin.remove();
}

for (const name of ["htmx:wsAfterMessage", "htmx:afterSwap"]) {
  document.addEventListener(name, () => {
    update();
    noteAsRead();
    dropStaleTwin();
  });
}
update();
noteAsRead();
