// Browser notifications, for a reviewer who has the queue open in some other tab.

const offer = document.getElementById("notify-me");
const waiting = () => [...document.querySelectorAll('#rows :is([data-due^="pending"], [data-due^="awaiting_release"])')];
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
      const what = row.dataset.due.startsWith("pending") ? "Code" : "A result";
      const title = `${what} ${row.dataset.due.endsWith("escalated") ? "is still waiting for" : "needs"} review`;
      const notification = new Notification(title, { body: row.querySelector("strong").textContent, tag: row.id });
      notification.onclick = () => {
        window.focus();
        document.querySelector(`#${row.id} a`)?.click();
      };
    }
  });
}
