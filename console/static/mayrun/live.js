// Keeps a page current without disturbing its reader. It loads before htmx, to miss none of its events.
(() => {
  const CLOSED_FOR_GOOD = 4403;
  const SETTLED_ROW_MS = 5000;
  // An agent that polls counts as present for 10 seconds after each call, which must not be enough.
  const STEADY_MS = 15000;
  const on = (name, handler) => document.addEventListener(name, handler);
  const byId = (id) => document.getElementById(id);
  const rows = () => [...document.querySelectorAll("#rows li")];
  const idOf = (row) => row.id.replace("row-", "");

  function showConnection(isUp) {
    byId("offline").hidden = isUp;
    byId("connection").textContent = isUp ? "● Live" : "○ Offline";
    byId("connection").className = `connection ${isUp ? "good" : "bad"}`;
  }

  on("htmx:wsOpen", ({ target, detail }) => {
    if (!target.matches("#list, #now")) return;
    showConnection(true);
    document.querySelector("[data-unconfirmed]")?.remove();
    if (target.id !== "list") return;
    const each = (name) => Object.fromEntries(rows().map((row) => [idOf(row), row.dataset[name]]));
    const [groups, versions] = [each("groupKey"), each("version")];
    detail.socketWrapper.send(JSON.stringify({ tab: target.dataset.tab, rows: rows().map(idOf), groups, versions }));
  });

  on("htmx:wsClose", async ({ target, detail }) => {
    if (detail.event.code === CLOSED_FOR_GOOD) return location.reload();
    if (!target.matches("#list, #now")) return;
    showConnection(false);
    // A refused handshake looks like an outage, so ask whether we are still signed in.
    const account = `${document.documentElement.dataset.root}account/`;
    const answer = await fetch(account, { method: "HEAD", redirect: "manual" }).catch(() => null);
    if (answer?.type === "opaqueredirect") location.reload();
  });

  // What has not changed is left alone, with its focus, selection and half-typed text.
  let caret = null;
  on("htmx:oobBeforeSwap", (event) => {
    const { target, fragment } = event.detail;
    const version = fragment.firstElementChild?.dataset.version;
    if (version && version === target.dataset.version) event.preventDefault();
    // The next member of a group may have a task where the last had none, but the row keeps its height.
    else if (target.matches("#rows li")) fragment.firstElementChild?.classList.toggle("has-task", target.matches(".has-task"));
    else if (document.activeElement?.dataset.draft && target.contains(document.activeElement)) {
      const { dataset, selectionStart, selectionEnd } = document.activeElement;
      caret = { draft: dataset.draft, range: [selectionStart, selectionEnd] };
    }
  });

  // A row that was cleared away once it was approved comes back if its result is held.
  on("htmx:oobErrorNoTarget", ({ detail: { content } }) => {
    if (content.dataset.due) htmx.swap("#rows", content.outerHTML, { swapStyle: "beforeend" });
  });

  on("htmx:beforeSwap", ({ detail }) => {
    const { target, xhr } = detail;
    if ("takesAnswers" in target.dataset && xhr.getResponseHeader("Mayrun-Answer")) {
      detail.shouldSwap = true;
      detail.isError = false;
    } else if (target.dataset.version && xhr.responseText.includes(`data-version="${target.dataset.version}"`)) {
      detail.shouldSwap = false;
    }
  });

  function showFailure({ detail }) {
    if (!detail.target?.matches("[data-takes-answers]")) return;
    const notice = Object.assign(document.createElement("p"), { className: "notice bad" });
    notice.textContent = "The console did not confirm that. Wait for it to reconnect or reload, then try again.";
    notice.dataset.unconfirmed = "";
    detail.target.replaceChildren(notice);
  }
  on("htmx:sendError", showFailure);
  on("htmx:responseError", showFailure);

  on("input", ({ target }) => {
    if (target.dataset.draft) sessionStorage.setItem(`draft-${target.dataset.draft}`, target.value);
  });

  function catchUp() {
    const shown = document.querySelector("[data-request]")?.dataset.request;
    const group = byId("open-group")?.dataset.groupKey;
    const current = byId(`row-${shown}`) ?? rows().find((row) => group && row.dataset.groupKey === group);
    for (const row of rows()) {
      const link = row.firstElementChild;
      if (row === current) link.setAttribute("aria-current", "true");
      else link.removeAttribute("aria-current");
    }
    for (const box of document.querySelectorAll("[data-draft]")) {
      box.value ||= sessionStorage.getItem(`draft-${box.dataset.draft}`) ?? "";
      if (caret?.draft === box.dataset.draft) {
        box.focus();
        box.setSelectionRange(...caret.range);
      }
    }
    caret = null;
    const next = byId("next-waiting");
    if (next) {
      const others = rows().filter((row) => row.dataset.due && idOf(row) !== shown);
      const count = others.reduce((sum, row) => sum + Number(row.dataset.count ?? 1), 0);
      next.hidden = !others.length;
      next.textContent = `Next of ${count} →`;
      next.onclick = () => (others.includes(current) ? current : others[0]).firstElementChild.click();
    }
    const waiting = Number(byId("summary")?.dataset.waiting);
    document.title = (waiting ? `(${waiting}) ` : "") + document.title.replace(/^\(\d+\) /, "");

    // With nothing being read, the first request to arrive opens by itself.
    const welcome = byId("welcome");
    if (welcome && !welcome.dataset.leaving && rows().length && byId("pane").checkVisibility()) {
      welcome.dataset.leaving = "yes";
      rows()[0].firstElementChild.click();
    }
  }
  on("htmx:wsAfterMessage", catchUp);
  on("htmx:afterSettle", catchUp);

  on("htmx:afterSwap", ({ target }) => {
    if (target.id !== "pane") return;
    document.body.classList.add("chosen");
    target.querySelector(".reading").focus();
  });

  // A decided row stays for a moment, and for as long as the pointer is over the list.
  function clearSettledRows() {
    const list = byId("list");
    if (!list || list.dataset.tab === "history" || list.matches(":hover")) return;
    for (const row of rows()) {
      if (row.dataset.due || row.querySelector("[aria-current]")) continue;
      row.dataset.settledAt ??= Date.now();
      if (Date.now() - row.dataset.settledAt > SETTLED_ROW_MS) row.remove();
    }
  }

  // By group: where its agents are, since when, and the last such place that lasted long enough to count.
  let presences = new Map();
  function notePresences() {
    const before = presences;
    presences = new Map();
    for (const { dataset } of rows().filter((row) => row.dataset.groupKey)) {
      const now = ["away", "later"].find((each) => each in dataset) ?? "waits";
      const known = before.get(dataset.groupKey) ?? { steady: now };
      const since = known.now === now ? known.since : Date.now();
      presences.set(dataset.groupKey, { now, since, steady: Date.now() - since > STEADY_MS ? now : known.steady });
    }
  }

  // Rows arrive last, and change places only while nobody can be about to press one. A finger gives no warning.
  function putRowsInOrder() {
    notePresences();
    const list = byId("list");
    if (!list || list.matches(":hover") || byId("rows").contains(document.activeElement)) return;
    if (matchMedia("(hover: none)").matches && list.checkVisibility()) return;
    const isSunk = (row) => presences.get(row.dataset.groupKey).steady === "away";
    const canWait = (row) => presences.get(row.dataset.groupKey).steady === "later";
    const rank = (row) => ("worstFirst" in list.dataset ? Number(row.dataset.rank) : 0);
    const compare = (one, other) => isSunk(one) - isSunk(other) || rank(one) - rank(other) || canWait(one) - canWait(other);

    // The row being read is not moved, and none rises past it: `j` would then miss that one.
    const all = rows();
    const at = all.findIndex((row) => row.querySelector("[aria-current]"));
    const above = all.slice(0, Math.max(at, 0));
    const isReadingSunk = all[at]?.dataset.groupKey && isSunk(all[at]);
    const sinking = above.filter((row) => row.dataset.groupKey && isSunk(row) && !isReadingSunk);
    const sorted = (some) => {
      const waiting = some.filter((row) => row.dataset.groupKey).sort(compare);
      return some.map((row) => (row.dataset.groupKey ? waiting.shift() : row));
    };
    const wanted = [
      ...sorted(above.filter((row) => !sinking.includes(row))),
      ...all.slice(above.length, at + 1),
      ...sorted([...all.slice(at + 1), ...sinking]),
    ];
    const parent = byId("rows");
    wanted.forEach((row, index) => parent.children[index] !== row && parent.children[index].before(row));
  }
  on("htmx:wsAfterMessage", notePresences);

  on("DOMContentLoaded", () => {
    htmx.config.wsReconnectDelay = (tries) => Math.min(250 * 2 ** tries, 2000);
    // A request's socket need not send code that the page has.
    htmx.createWebSocket = (url) => {
      const code = byId(`code-${url.split("/").pop()}`);
      return new WebSocket(code ? `${url}?code=${code.dataset.version}` : url);
    };
    catchUp();
    document.querySelector("#rows [aria-current]")?.scrollIntoView({ block: "nearest" });
    notePresences();
    setInterval(clearSettledRows, 1000);
    setInterval(putRowsInOrder, 1000);
  });
})();
