"""One reviewer in Chromium, and one agent. Both read the same machine's clock."""

import asyncio
import shutil
import time

from autogen_agentchat.agents import ApprovalRequest
from playwright.async_api import async_playwright

from benchmarks.figures import median_and_p95
from tests.rig.team import Team

# The browser has drawn what came before by then, as it has when a person is at it.
PAUSE_SECONDS = 0.4
_NOTE_TIMES = """
const now = () => (performance.timeOrigin + performance.now()) / 1000;
window.nextRow = () => { window.rowShown = new Promise((resolve) => {
  const observer = new MutationObserver((changes) => {
    const added = changes.flatMap((change) => [...change.addedNodes]);
    const row = added.find((node) => node.dataset?.due && !seen.has(node.id));
    if (!row) return;
    seen.add(row.id);
    observer.disconnect();
    requestAnimationFrame(() => resolve([now(), row.id]));
  });
  observer.observe(document.getElementById("rows"), { childList: true });
}); };
const seen = new Set();
addEventListener("click", () => { window.clickedAt = now(); }, true);
"""


async def latencies(team: Team, rounds: int) -> tuple[str, str]:
    """From a submit to its row's frame, and from Approve's click to `approval_func`'s return."""
    shown, resumed = [], []
    person = team.reviewer
    async with async_playwright() as playwright, team.session("Timed") as session:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page()
        cookie = {"name": person.cookie_name, "value": person.cookie, "url": person.site}
        await page.context.add_cookies([cookie])
        await page.add_init_script(_NOTE_TIMES)
        # Filtered, since the list is of the oldest hundred.
        await page.goto(f"{person.site}/?agent=analysts")
        await page.get_by_text("● Live").wait_for()

        async def ask(code: str) -> float:
            answer = await session.approve(
                ApprovalRequest(code=f"```python\n{code}\n```", context=[])
            )
            assert answer.approved, answer.reason
            return time.time()

        for number in range(rounds + 2):
            await page.evaluate("nextRow()")
            await asyncio.sleep(PAUSE_SECONDS)
            submitted_at, code = time.time(), f"import os\nprint(os.getenv('NAME{number}'))"
            asking = asyncio.create_task(ask(code))
            shown_at, row = await page.evaluate("rowShown")
            await page.locator(f"#{row} a").click()
            approve = page.locator(f"[data-request='{row.removeprefix('row-')}']").get_by_role(
                "button", name="Approve", exact=True
            )
            await approve.wait_for()
            await asyncio.sleep(PAUSE_SECONDS)
            await approve.click()
            resumed.append(await asking - await page.evaluate("clickedAt"))
            shown.append(shown_at - submitted_at)
            await session.run(code)
        await browser.close()
    return median_and_p95(shown[2:]), median_and_p95(resumed[2:])
