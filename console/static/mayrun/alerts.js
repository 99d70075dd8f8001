// Browser notifications, for a reviewer who has the queue open in some other tab.

const offer = document.getElementById("notify-me");
const waiting = () => [...document.querySelectorAll('#rows li[data-due^="pending"]')];
const stateOf = (row) => `${row.id} ${row.dataset.due}`;

if (offer && "Notification" in window) {
  offer.hidden = Notification.permission !== "default";
  offer.addEventListener("click", async () => {
    offer.hidden = (await Notification.requestPermission()) !== "default";
  });

  const known = new Set(waiting().map(stateOf));
  document.addEventListener("htmx:wsAfterMessage", () => {
    for (const row of waiting().filter((each) => !known.has(stateOf(each)))) {
      known.add(stateOf(row));
      if (Notification.permission !== "granted" || document.hasFocus()) continue;
      const title = row.dataset.due.endsWith("escalated") ? "Code is still waiting for review" : "Code needs review";
      const notification = new Notification(title, { body: row.querySelector("strong").textContent, tag: row.id });
      notification.onclick = () => {
        window.focus();
        document.querySelector(`#${row.id} a`)?.click();
      };
    }
  });
}
