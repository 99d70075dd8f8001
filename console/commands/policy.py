import json
from dataclasses import asdict
from pathlib import Path

import click
from django.conf import settings

from approvals.actions import policies
from approvals.actions.teams import DEFAULT_TEAM
from approvals.code import checked_blocks
from approvals.errors import Invalid, Refusal
from approvals.models import PolicyVersion, SelfTest, Team
from approvals.policy.findings import Category, Finding, Surroundings
from approvals.policy.rules import PRESETS, Judgement, Policy, Verdict, parse_policy
from approvals.queries.access import System
from approvals.queries.replay import checked_policy, replay
from console.commands.parameters import (
    new_team_option,
    read_text,
    team_name_option,
    team_named,
    team_option,
)
from console.commands.terminal import working
from console.http.public_path import page_path
from console.visible import visible


@click.group()
def policy() -> None:
    """Choose what needs review, and try it on files."""


@policy.command()
@click.argument("source", metavar="|".join([*PRESETS, "FILE"]))
@new_team_option
def use(source: str, team: Team) -> None:
    """Put a preset or a TOML file in force.

    \b
    standard    Ordinary analysis runs unasked. The rest waits for a reviewer.
    review-all  Everything waits for a reviewer.
    allow-all   Everything runs unasked, unless it asks for the network.
    """
    version = policies.adopt(team, _text_of(source), System.OPERATOR)
    click.echo(f"The team {team.name} now uses {version.name}, as version {version.number}.")


@policy.command("replay")
@click.argument("source", metavar="|".join([*PRESETS, "FILE"]))
@team_option
def replay_draft(source: str, team: Team) -> None:
    """Show what a draft would have done to past requests.

    Nothing changes.
    """
    with working("Replaying"):
        result = replay(team, checked_policy(_text_of(source)))
    click.echo(f"Replayed {result.replayed:,} of {result.total:,} past requests.")
    click.echo(f"Sent to review: {result.prompts_after:,} in place of {result.prompts_before:,}.")
    click.echo(f"It would deny {len(result.newly_denied):,} that were approved.")
    click.echo(f"It would approve {len(result.objections):,} that a person objected to.")
    for each in result.objections:
        reason = " ".join(each.reason.split())
        url = settings.MAYRUN_PUBLIC_URL + page_path("request", each.request.id)
        click.echo(visible(f"  {url}  {each.who} {each.did}. {reason}"))
    if result.objected_not_replayed:
        click.echo(f"{result.objected_not_replayed:,} more with objections were not replayed.")
    click.echo(f"It would hold {result.held_results:,} results as sensitive or confidential.")
    masked = result.masked_in_words or "nothing"
    click.echo(f"In {len(result.masked):,} results it would mask or hold: {masked}.")
    if count := len(result.newly_masked):
        click.echo(f"In {count:,} it would mask or hold more than before, such as:")
    for request, counts in result.masked_examples:
        click.echo(f"  {settings.MAYRUN_PUBLIC_URL}{page_path('request', request.id)}  {counts}")
    if result.newly_passed:
        click.echo(f"It would pass what was masked: {result.newly_passed_in_words}.")


@policy.command()
@team_name_option
def show(team: str) -> None:
    """Print the policy in force, as a file to start from."""
    click.echo(_text_in_force(team), nl=False)


@policy.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a file.")
@team_name_option
def check(files: tuple[str, ...], as_json: bool, team: str) -> None:
    """Judge .py and .sh files by the policy in force. Nothing is run."""
    in_force, around = parse_policy(_text_in_force(team)), _default_sandbox()
    for file in files:
        judgement = _judge(Path(file), in_force, around)
        if as_json:
            findings = [asdict(finding) for finding in judgement.findings]
            for finding in findings:
                del finding["block"]
            click.echo(
                json.dumps({"file": file, "verdict": judgement.verdict, "findings": findings})
            )
        else:
            click.echo(visible(f"{file}: {judgement.verdict}"))
            for each in judgement.findings:
                click.echo(visible(f"  line {each.line}, {each.category}: {each.message}"))
            if judgement.dead_end:
                click.echo(visible(f"  {judgement.dead_end}"))


def _text_in_force(team: str) -> str:
    if not click.get_current_context().meta.get("has_no_console"):
        return PolicyVersion.in_force(team_named(team).id).text
    if team != DEFAULT_TEAM:
        raise Invalid(f"There is no console yet, so no team {team!r}. Check MAYRUN_DATA.")
    click.echo("There is no console yet, so this is by the standard policy.", err=True)
    return PRESETS["standard"]


def _default_sandbox() -> Surroundings:
    """As its latest self-test found it."""
    if click.get_current_context().meta.get("has_no_console"):
        return Surroundings()
    test = SelfTest.objects.filter(profile__name="default").order_by("id").last()
    return test.surroundings if test else Surroundings()


def _text_of(source: str) -> str:
    if source.lower() not in PRESETS and not Path(source).exists():
        raise Invalid(f"{source!r} is neither a file nor one of: {', '.join(PRESETS)}.")
    return PRESETS.get(source.lower()) or read_text(Path(source))


def _judge(path: Path, in_force: Policy, around: Surroundings) -> Judgement:
    """What the console would refuse is denied, so that every file gets its line."""
    try:
        blocks = checked_blocks([(path.suffix.removeprefix("."), read_text(path))])
    except Refusal as refusal:
        return Judgement(Verdict.DENY, (Finding(0, 1, Category.UNRECOGNISED, str(refusal)),))
    return in_force.judge(blocks, None, None, around)
