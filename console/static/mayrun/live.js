// Keeps a page current without disturbing its reader. It loads before htmx, to miss none of its events.
(() => {
  const CLOSED_FOR_GOOD = 4403;
  const SETTLED_ROW_MS = 5000;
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
    if (target.id !== "list") return;
    showConnection(true);
    document.querySelector("[data-unconfirmed]")?.remove();
    detail.socketWrapper.send(JSON.stringify({ tab: target.dataset.tab, rows: rows().map(idOf) }));
  });

  on("htmx:wsClose", async ({ target, detail }) => {
    if (detail.event.code === CLOSED_FOR_GOOD) return location.reload();
    if (target.id !== "list") return;
    showConnection(false);
    // A refused handshake looks like an outage, so ask whether we are still signed in.
    const answer = await fetch("/account/", { method: "HEAD", redirect: "manual" }).catch(() => null);
    if (answer?.type === "opaqueredirect") location.reload();
  });

  // What has not changed is left alone, with its focus, selection and half-typed text.
  let caret = null;
  on("htmx:oobBeforeSwap", (event) => {
    const { target, fragment } = event.detail;
    const version = fragment.firstElementChild?.dataset.version;
    if (version && version === target.dataset.version) event.preventDefault();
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
    for (const row of rows()) {
      const link = row.firstElementChild;
      if (idOf(row) === shown) link.setAttribute("aria-current", "true");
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
      next.hidden = !others.length;
      next.textContent = `Next of ${others.length} →`;
      next.onclick = () => others[0].firstElementChild.click();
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

  on("DOMContentLoaded", () => {
    htmx.config.wsReconnectDelay = (tries) => Math.min(250 * 2 ** tries, 2000);
    catchUp();
    document.querySelector("#rows [aria-current]")?.scrollIntoView({ block: "nearest" });
    setInterval(clearSettledRows, 1000);
  });
})();
