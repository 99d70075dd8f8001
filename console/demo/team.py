"""An analyst and a runner, wired to the console the way any team would be."""

import asyncio
import logging
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import click
from autogen_agentchat.agents import AssistantAgent, BaseChatAgent
from autogen_agentchat.messages import BaseChatMessage
from autogen_agentchat.teams import RoundRobinGroupChat

from approvals.text import head_and_tail
from console.demo.payments import REFUNDS, ROWS, write_payments, write_refunds
from console.demo.scripted import ScriptedAnalyst
from console.visible import visible
from mayrun import Console
from mayrun.autogen import TextMentionFrom
from sandbox.extras import needs_extra

TASK = (
    "Compare weekend and weekday UPI failure rates for October. The payments are in upi.csv. "
    "Then split them into one file for each status."
)
INSTRUCTIONS = (
    "You are a data analyst. To run code, reply with one ```python block; you then get its output. "
    "upi.csv has the columns payment_id, timestamp, bank, "
    "card_number, amount_inr, status (SUCCESS or FAILED) and remark. Print the rates, save a chart "
    "as a PNG, and look at the largest failed payments and at the remarks. When you have the "
    "answer, give it with no code and end with the word TERMINATE."
)
MAX_TURNS = 12
SHOWN_LENGTH = 1_600

# Takes the session's instructions.
MakeAnalyst = Callable[[str], BaseChatAgent]


def analyst(model: str | None, base_url: str | None) -> MakeAnalyst:
    if model is None:
        return _scripted
    with needs_extra("openai", "--model"):
        from autogen_ext.models.openai import OpenAIChatCompletionClient

    key = os.environ.get("OPENAI_API_KEY")
    if not key and not base_url:
        raise click.UsageError("--model needs OPENAI_API_KEY, or --base-url for another endpoint.")
    client = OpenAIChatCompletionClient(
        model=model,
        api_key=key or "none",
        base_url=base_url or "https://api.openai.com/v1",
        model_info={
            "family": "unknown",
            "vision": False,
            "function_calling": False,
            "json_output": False,
            "structured_output": False,
        },
    )
    return lambda told: AssistantAgent("analyst", client, system_message=f"{INSTRUCTIONS}\n{told}")


def _scripted(_instructions: str) -> BaseChatAgent:
    return ScriptedAnalyst()


async def play(console: Console, analyst: MakeAnalyst, folder: Path, profile: str) -> None:
    # AutoGen logs a traceback for each handler that Ctrl-C or a failing model interrupts.
    logging.getLogger("autogen_core").setLevel(logging.CRITICAL)
    if analyst is _scripted:
        click.echo(
            "No model is set, so the analyst is scripted. Its figures come from the sandbox."
        )
    await asyncio.to_thread(_lay_out, folder)
    click.echo(f"Wrote {ROWS:,} made-up payments to {folder / 'upi.csv'}")
    click.echo(f"Beside it is failed.csv, your own list of {REFUNDS} refunds for September.")
    async with console.session(
        "UPI failures, October", profile=profile, work_dir=folder
    ) as session:
        answered = TextMentionFrom("TERMINATE", sources=["analyst"])
        team = RoundRobinGroupChat(
            [analyst(session.instructions), session.agent("runner", pictures=False)],
            termination_condition=answered | session.termination,
            max_turns=MAX_TURNS,
        )
        try:
            async for message in team.run_stream(task=TASK):
                if isinstance(message, BaseChatMessage):
                    click.secho(f"\n── {message.source} ──", fg="cyan", bold=True)
                    click.echo(visible(head_and_tail(message.to_text(), SHOWN_LENGTH)))
        except RuntimeError as error:
            cause = visible(str(error).partition("\n")[0])
            raise click.ClickException(f"The analyst's model failed. {cause}") from None


def _lay_out(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    write_payments(folder / "upi.csv")
    write_refunds(folder / "failed.csv")
