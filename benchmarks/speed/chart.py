"""Draws the results, in a sandbox, which has matplotlib."""

from collections.abc import Mapping
from pathlib import Path

from tests.rig.team import Team

_DRAW = """
import matplotlib.pyplot as plt
most = max(map(len, medians.values()))
figure, panels = plt.subplots(2, 2, figsize=(10.5, 1 + 0.8 * most), layout="constrained")
for panel, (job, times) in zip(panels.flat, medians.items()):
    colours = ["#2456c9" if name == "Mayrun" else "#b4bac4" for name in times]
    bars = panel.barh(list(times), list(times.values()), color=colours)
    panel.bar_label(bars, [f"{each:,.0f} ms" for each in times.values()], padding=4)
    panel.set_title(job.replace("`", ""), loc="left", fontweight="bold", fontsize=11)
    panel.set(xticks=[], xlim=(0, 1.25 * max(times.values())), ylim=(most - 0.5, -0.5))
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
figure.savefig("speed.png", dpi=130)
"""


async def draw(team: Team, medians: Mapping[str, Mapping[str, float]], target: Path) -> None:
    async with team.session() as session:
        result = await session.run(f"medians = {medians!r}\n{_DRAW}")
    assert result.exit_code == 0, result.output
    target.write_bytes(await result.files["speed.png"].read())  # noqa: ASYNC240
