// Browser notifications, for a reviewer who has the queue open in some other tab.

const offer = document.getElementById("notify-me");
const waiting = () => [...document.querySelectorAll('#rows :is([data-due^="pending"], [data-due^="awaiting_release"])')];
// A twin that joins a row asks no new question, so it raises no alert.
const keyOf = (row) => row.dataset.groupKey ?? row.id;
const statesOf = (row) => row.dataset.due.split(" ").map((state) => `${keyOf(row)} ${state}`);

if (offer && "Notification" in window) {
  offer.hidden = Notification.permission !== "default";
  offer.addEventListener("click", async () => {
    offer.hidden = (await Notification.requestPermission()) !== "default";
  });

  let known = new Set(waiting().flatMap(statesOf));
  document.addEventListener("htmx:wsAfterMessage", () => {
    const news = waiting().filter((row) => statesOf(row).some((state) => !known.has(state)));
    known = new Set(waiting().flatMap(statesOf));
    for (const row of news) {
      if (Notification.permission !== "granted" || document.hasFocus()) continue;
      const what = row.dataset.due.startsWith("pending") ? "Code" : "A result";
      const title = `${what} ${row.dataset.due.endsWith("escalated") ? "is still waiting for" : "needs"} review`;
      const notification = new Notification(title, { body: row.querySelector("strong").textContent, tag: keyOf(row) });
      notification.onclick = () => {
        window.focus();
        const now = waiting().find((each) => keyOf(each) === keyOf(row)) ?? document.getElementById(row.id);
        now?.firstElementChild.click();
      };
    }
  });
}
