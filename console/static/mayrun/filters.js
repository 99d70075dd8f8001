// Applies an audit tab's filters as they change. Results are never left to pass for another search's.

const PAUSE_MS = 300;
const byId = (id) => document.getElementById(id);
const form = byId("audit-filters");
const presets = form.querySelector("[data-presets]");
const dates = [form.elements.since, form.elements.until];

// A preset only fills in the dates, and they go into the address.
presets.removeAttribute("name");

const query = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
const unfinishedDate = () => dates.find((date) => !date.validity.valid);

let pause;
// The field that is being typed in. Its errors wait until it is left, and all of it is one step back.
let typingIn = null;
let steppedFor = null;
let isErrorHeld = false;

function say(text) {
  if (byId("total").textContent !== text) byId("total").textContent = text;
}

function outdate() {
  clearTimeout(pause);
  htmx.trigger(form, "htmx:abort");
  byId("results").setAttribute("aria-busy", "true");
  isErrorHeld = false;
}

function holdError() {
  isErrorHeld = true;
  say("Not searched yet. Finish typing, or press Enter.");
}

function show(notice) {
  byId("results").replaceChildren(notice);
  byId("results").removeAttribute("aria-busy");
  say("");
  markErrors();
}

const fail = (template) => show(byId(template).content.cloneNode(true));

function markErrors() {
  for (const field of form.querySelectorAll("input, select")) {
    const error = byId(`${field.id}_error`);
    for (const [name, value] of [["aria-invalid", "true"], ["aria-describedby", error?.id]]) {
      if (error) field.setAttribute(name, value);
      else field.removeAttribute(name);
    }
  }
}

function refuse(date) {
  const notice = Object.assign(document.createElement("p"), { className: "notice bad", id: `${date.id}_error`, role: "alert" });
  notice.textContent = `${date.labels[0].textContent}: Give a whole date that the calendar has, or clear it.`;
  show(notice);
}

let address = location.search;
function remember() {
  const asked = `?${query()}`.replace(/\?$/, "");
  byId("clear").hidden = !asked;
  if (asked === address) return;
  history[typingIn && typingIn === steppedFor ? "replaceState" : "pushState"](null, "", location.pathname + asked);
  [address, steppedFor] = [location.search, typingIn];
}
addEventListener("popstate", () => location.search !== address && location.reload());

function ask() {
  outdate();
  if (unfinishedDate()) return typingIn === unfinishedDate() ? holdError() : refuse(unfinishedDate());
  remember();
  htmx.trigger(form, "ask");
}

function showPreset() {
  const span = dates.map((date) => date.value).join("..");
  const other = presets.querySelector("[data-other]");
  const option = [...presets.options].find((each) => each.dataset.days === span) ?? other;
  other.hidden = option !== other;
  option.selected = true;
}

function changed({ target }) {
  if (target === presets) presets.selectedOptions[0].dataset.days?.split("..").forEach((day, at) => (dates[at].value = day));
  else if (dates.includes(target)) showPreset();
  typingIn = target.matches('select, [type="checkbox"]') ? null : target;
  if (!typingIn) return ask();
  outdate();
  pause = setTimeout(ask, PAUSE_MS);
}
form.addEventListener("input", changed);

// A date that goes from empty to half typed, or back, has the same value and sends no input event.
const halfTyped = new WeakMap();
for (const date of dates) {
  date.addEventListener("keyup", (event) => {
    if (date.validity.badInput !== (halfTyped.get(date) ?? false)) changed(event);
    halfTyped.set(date, date.validity.badInput);
  });
  // The browser refuses Enter, or an export, without a submit event.
  date.addEventListener("invalid", () => (outdate(), refuse(date)));
}

form.addEventListener("focusout", ({ target }) => {
  if (target !== typingIn) return;
  if (byId("results").hasAttribute("aria-busy") && !unfinishedDate()) remember();
  typingIn = steppedFor = null;
  if (isErrorHeld) ask();
});

document.addEventListener("submit", (event) => {
  if (event.target === form && !event.submitter?.hasAttribute("formaction")) {
    event.preventDefault();
    if (typingIn) remember();
    typingIn = steppedFor = null;
    ask();
  } else if (event.target.closest(".takeaway")) {
    // A form of its own, such as the pack's, whose address holds the search.
    if (form.reportValidity()) event.target.action = `${new URL(event.target.action).pathname}?${query()}`;
    else event.preventDefault();
  }
});

form.addEventListener("htmx:beforeOnLoad", (event) => {
  const { xhr } = event.detail;
  const answer = new DOMParser().parseFromString(xhr.responseText, "text/html").querySelector("[data-results]");
  if (answer && !(typingIn && answer.querySelector('[role="alert"]'))) return;
  event.preventDefault();
  if (answer) holdError();
  // To follow it at once would send the rest of the search to the Username field.
  else if (xhr.getResponseHeader("HX-Redirect")) fail("search-signed-out");
  else fail(xhr.status >= 400 && xhr.status < 500 ? "search-refused" : "search-failed");
});
for (const fault of ["htmx:sendError", "htmx:timeout"]) form.addEventListener(fault, () => fail("search-failed"));
document.addEventListener("htmx:afterSettle", markErrors);

// What was typed before this script ran.
const isEdited = (field) => (field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue);
document.addEventListener("DOMContentLoaded", () => {
  const early = [...form.querySelectorAll("input")].find(isEdited)
    ?? [...form.querySelectorAll("select")].find((each) => each.selectedIndex && !each.selectedOptions[0].defaultSelected);
  if (early) setTimeout(changed, 0, { target: early });
});
