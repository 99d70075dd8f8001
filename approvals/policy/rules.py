"""A team's policy: the TOML file, the presets, and the verdict they give on some code."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_core import PydanticCustomError

from approvals import limits
from approvals.policy import dead_ends
from approvals.policy.analysis import analyse, analyse_cell
from approvals.policy.findings import (
    Category,
    EarlierCell,
    Finding,
    Lack,
    Reach,
    Surroundings,
    Workspace,
)
from approvals.policy.python.reader import INSTALLED
from approvals.policy.sensitive.kinds import NAME, Kind
from approvals.policy.sensitive.own_patterns import check_pattern
from approvals.policy.targets import with_targets
from approvals.text import NAME as USER_NAME
from approvals.text import fold_name
from sandbox.blocks import Block, is_file_operation
from sandbox.network.asks import asks_in
from sandbox.network.settings import MAX_HOSTS

KEYED_EXPIRY_SECONDS = 24 * 60 * 60
MAX_EXPIRY_SECONDS = 30 * 24 * 60 * 60
MAX_APPROVALS = 10
MAX_PATTERNS = 20
MAX_GLOBS = 100
MAX_CONTACTS = 1_000
MAX_GROUPS = 50
MAX_MEMBERS = 200


class InvalidPolicy(ValueError):
    """A policy file that cannot be adopted. The message names the key and the cause."""


class Verdict(StrEnum):
    """Listed from the most lenient to the strictest."""

    ALLOW = "allow"
    REVIEW = "review"
    DENY = "deny"


class Treatment(StrEnum):
    """What happens to a sensitive value in a result."""

    PASS = "pass"
    MASK = "mask"
    HOLD = "hold"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    findings: tuple[Finding, ...]
    # SHA-256 of the only workspace modules that may load. None if the policy allows everything.
    importable: frozenset[str] | None = frozenset()
    syntax_error: str | None = None
    # SHA-256 of each workspace file that the code may run, for a reviewer to read.
    modules: frozenset[str] = frozenset()
    # What takes the place of those two if a person has to approve after all.
    shown: Reach = field(default_factory=Reach)
    lacks: tuple[Lack, ...] = ()
    # Why code that a person would have been asked about can only fail. It is then denied.
    dead_end: str = ""

    def for_review(self) -> "Judgement":
        shown = self.shown
        return replace(self, verdict=Verdict.REVIEW, importable=shown.modules, modules=shown.files)


def _usable(pattern: str) -> str:
    try:
        check_pattern(pattern)
    except ValueError as error:
        raise _problem(f"cannot be used. {error}".removesuffix(".")) from None
    return pattern


def _user_name(name: str) -> str:
    name = fold_name(name)
    if len(name) > limits.NAME_LENGTH or not USER_NAME.fullmatch(name):
        raise _problem('should be one user\'s name, such as "rita"')
    return name


def _problem(words: str) -> PydanticCustomError:
    return PydanticCustomError("unusable", "{words}", {"words": words})


Glob = Annotated[str, Field(min_length=1, max_length=200)]
UserName = Annotated[str, AfterValidator(_user_name)]
Members = Annotated[tuple[UserName, ...], Field(max_length=MAX_MEMBERS)]
ModuleName = Annotated[str, Field(pattern=r"^[^\W\d]\w*(\.[^\W\d]\w*)*$")]


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1]
    name: str = Field(min_length=1, max_length=80, pattern=r"^[^\p{C}]*$")
    expiry_seconds: int = Field(default=900, ge=1, le=MAX_EXPIRY_SECONDS, strict=True)
    keyed_expiry_seconds: int | None = Field(default=None, ge=1, le=MAX_EXPIRY_SECONDS, strict=True)
    escalate_after_seconds: int | None = Field(default=None, ge=1, strict=True)
    approvals_needed: int = Field(default=1, ge=1, le=MAX_APPROVALS, strict=True)
    owner_may_approve: bool = Field(default=True, strict=True)
    standing_approvals: bool = Field(default=True, strict=True)
    spot_check_percent: float = Field(default=0, ge=0, le=100, strict=True)
    allowed_modules: tuple[ModuleName, ...] = ()
    no_findings: Verdict = Verdict.ALLOW
    planted_files: Verdict | None = None
    categories: dict[Category, Verdict] = Field(default_factory=dict)
    confidential: tuple[Glob, ...] = Field(default=(), max_length=MAX_GLOBS)
    contact_allowance: int = Field(default=20, ge=0, le=MAX_CONTACTS, strict=True)
    may_reveal: tuple[Literal["reviewer", "auditor", "admin"], ...] = ("auditor", "admin")
    patterns: dict[str, Annotated[str, AfterValidator(_usable)]] = Field(
        default_factory=dict, max_length=MAX_PATTERNS
    )
    sensitive: dict[str, Treatment] = Field(default_factory=dict)
    # The users in each group of reviewers, and the group that must approve each category.
    groups: dict[str, Members] = Field(default_factory=dict, max_length=MAX_GROUPS)
    routes: dict[Category, str] = Field(default_factory=dict)

    @field_validator("patterns")
    @classmethod
    def _have_names_of_their_own(cls, patterns: dict[str, str]) -> dict[str, str]:
        for name in patterns:
            if name in list(Kind) or not re.fullmatch(NAME, name):
                raise _problem(
                    f"cannot have `{name[:40]}`. A pattern's name has up to 30 small letters, "
                    "digits and hyphens, starts with a letter, and is not a built-in kind"
                )
        return patterns

    @field_validator("sensitive")
    @classmethod
    def _names_kinds(cls, kinds: dict[str, Treatment], so_far: ValidationInfo) -> object:
        known = [*Kind, *so_far.data.get("patterns", kinds)]
        if unknown := [name for name in kinds if name not in known]:
            raise _problem(f"has no kind `{unknown[0][:40]}`. Use one of: {', '.join(known)}")
        return kinds

    @field_validator("groups")
    @classmethod
    def _have_names_and_members(cls, groups: dict[str, Members]) -> dict[str, Members]:
        for name, members in groups.items():
            if not re.fullmatch(NAME, name):
                raise _problem(
                    f"cannot have `{name[:40]}`. A group's name has up to 30 small letters, "
                    "digits and hyphens, and starts with a letter"
                )
            if not members:
                raise _problem(f'has nobody in `{name}`. List its members, such as ["rita"]')
        return groups

    @field_validator("routes")
    @classmethod
    def _lead_to_groups(cls, routes: dict[Category, str], so_far: ValidationInfo) -> object:
        known = so_far.data.get("groups", routes.values())
        for category, group in routes.items():
            if group not in known:
                way_out = f"Use one of: {', '.join(known)}" if known else "Add it under [groups]"
                raise _problem(f"sends `{category}` to an unknown group, `{group[:40]}`. {way_out}")
            if so_far.data.get("categories", {}).get(category) is Verdict.ALLOW:
                raise _problem(
                    f"sends `{category}` to `{group}`, but `categories.{category}` lets it run "
                    'unasked. Make that "review", or remove the route'
                )
        return routes

    @field_validator("escalate_after_seconds")
    @classmethod
    def _comes_before_expiry(cls, seconds: int, so_far: ValidationInfo) -> int:
        if seconds >= so_far.data.get("expiry_seconds", MAX_EXPIRY_SECONDS):
            raise PydanticCustomError("too_late", "should be less than `expiry_seconds`")
        return seconds

    def expiry_for(self, is_durable: bool) -> int:
        """Seconds at each gate. A policy that names only one expiry means it for every request."""
        if is_durable and self.keyed_expiry_seconds:
            return self.keyed_expiry_seconds
        is_named = "expiry_seconds" in self.model_fields_set
        return KEYED_EXPIRY_SECONDS if is_durable and not is_named else self.expiry_seconds

    def escalation_for(self, is_durable: bool) -> float:
        return self.escalate_after_seconds or self.expiry_for(is_durable) * 2 / 3

    def verdict_for(self, category: Category) -> Verdict:
        return self.categories.get(category, Verdict.REVIEW)

    @property
    def allows_every_finding(self) -> bool:
        return all(self.verdict_for(category) is Verdict.ALLOW for category in Category)

    @property
    def verdict_for_planted_files(self) -> Verdict:
        """A policy that does not say is asked, unless it asks about nothing at all."""
        return self.planted_files or (Verdict.ALLOW if self._allows_all else Verdict.REVIEW)

    def treatment_of(self, kind: str) -> Treatment:
        """A policy that does not say masks, unless it is the preset that stops nothing."""
        is_open = self.name == "allow-all" and self._allows_all and kind not in self.patterns
        return self.sensitive.get(kind, Treatment.PASS if is_open else Treatment.MASK)

    def in_effect(self) -> dict[str, Any]:
        """Every setting, with what applies where the file says nothing."""
        return self.model_dump(mode="json") | {
            "keyed_expiry_seconds": self.expiry_for(is_durable=True),
            "planted_files": self.verdict_for_planted_files,
            "categories": {each.value: self.verdict_for(each) for each in Category},
            "sensitive": {str(each): self.treatment_of(each) for each in (*Kind, *self.patterns)},
        }

    @property
    def _allows_all(self) -> bool:
        return self.allows_every_finding and self.no_findings is Verdict.ALLOW

    def judge(
        self,
        blocks: Sequence[Block],
        workspace: Workspace | None,
        earlier: Iterable[EarlierCell] | None = None,
        surroundings: Surroundings | None = None,
    ) -> Judgement:
        """With `earlier`, even if it is empty, the blocks are a cell of a kernel."""
        if is_file_operation(blocks):
            # No code runs, so there is nothing to read. Its result is judged like any other.
            is_shut = self.no_findings is Verdict.DENY
            return Judgement(Verdict.DENY if is_shut else Verdict.ALLOW, ())
        asks, around = list(_asks_for_hosts(blocks)), surroundings or Surroundings()
        added = around.inventory.added - INSTALLED if around.inventory else ()
        around = replace(
            around, has_grant=bool(asks), allowed_modules=(*self.allowed_modules, *added)
        )
        if earlier is None:
            analysis = analyse(blocks, workspace, around)
        else:
            analysis = analyse_cell(blocks, workspace, earlier, around)
        if analysis.syntax_error is not None:
            return Judgement(Verdict.DENY, analysis.findings, syntax_error=analysis.syntax_error)

        findings = tuple(sorted([*asks, *analysis.findings]))
        # `no_findings` is a floor: an allowed finding must not earn more trust than none at all.
        verdicts = {self.no_findings, *(self.verdict_for(f.category) for f in findings)}
        judgement = Judgement(
            Verdict.DENY,
            findings,
            modules=analysis.read.files,
            shown=analysis.shown,
            lacks=analysis.lacks,
        )
        if Verdict.DENY in verdicts:
            return judgement
        # Whatever the policy allows, only a person grants a host.
        if asks or Verdict.REVIEW in verdicts:
            if not analysis.dead_end:
                return replace(judgement, findings=with_targets(blocks, findings)).for_review()
            return replace(judgement, dead_end=dead_ends.explain(analysis.dead_end, around))
        if self.allows_every_finding:
            return replace(judgement, verdict=Verdict.ALLOW, importable=None)
        # Analysis can be fooled, so it approves only where a wall would catch its mistake.
        if not around.has_walls:
            return judgement.for_review()
        return replace(judgement, verdict=Verdict.ALLOW, importable=analysis.read.modules)


def _asks_for_hosts(blocks: Sequence[Block]) -> Iterator[Finding]:
    """A finding at each comment that asks for a network grant."""
    for ask in islice(asks_in(blocks), MAX_HOSTS):
        named = ", ".join(f"`{host}`" for host in ask.hosts)
        message = f"Asks for access to {named}. Only a person can grant that, for one run."
        yield Finding(ask.block, ask.line, Category.NETWORK, message)


def parse_policy(text: str) -> Policy:
    try:
        table = tomllib.loads(text.removeprefix("\ufeff").replace("\r\n", "\n"))
    except (ValueError, RecursionError) as error:
        raise InvalidPolicy(f"The policy is not valid TOML: {error}.") from None
    try:
        return Policy.model_validate(table)
    except ValidationError as error:
        problems = (_explain(p["loc"], p["type"], p["msg"]) for p in error.errors()[:5])
        raise InvalidPolicy(" ".join(problems)) from None


def _explain(location: tuple[int | str, ...], kind: str, message: str) -> str:
    key = ".".join(str(part) for part in location if part != "[key]")
    if kind == "missing":
        return f"`{key}` is missing. Add it above any [table]."
    if kind == "extra_forbidden":
        return f"`{key}` is not a policy key. Use one of: {', '.join(Policy.model_fields)}."
    if "[key]" in location:
        return f"`{key}` is not a category. Use one of: {', '.join(Category)}."
    if kind == "string_pattern_mismatch":
        wanted = "printable text" if key == "name" else 'a module name, such as "geopandas"'
        return f"`{key}` should be {wanted}."
    if kind == "string_type" and location[0] == "routes":
        return f'`{key}` should be the name of one group, such as "security".'
    if kind == "dict_type":
        return f"`{key}` should be a table, under the heading [{key}]."
    if kind == "tuple_type":
        examples = {"confidential": "salaries.csv", "may_reveal": "admin", "groups": "rita"}
        example = examples.get(str(location[0]), "geopandas")
        return f'`{key}` should be a list, such as ["{example}"].'
    if kind == "too_long":
        return f"`{key}` {message.partition(' ')[2].replace(' after validation', '')}."
    return f"`{key}` {message.removeprefix('Input ').removeprefix('String ')}."


def _preset(name: str, summary: str, *, no_findings: Verdict, findings: Verdict) -> str:
    categories = "".join(f'{category} = "{findings}"\n' for category in Category)
    treatment = Treatment.PASS if findings is Verdict.ALLOW else Treatment.MASK
    kinds = "".join(f'{kind} = "{treatment}"\n' for kind in Kind)
    return (
        f"# {summary}\n"
        "version = 1\n"
        f'name = "{name}"\n'
        "expiry_seconds = 900\n"
        f"keyed_expiry_seconds = {KEYED_EXPIRY_SECONDS}\n"
        "approvals_needed = 1\n"
        "owner_may_approve = true\n"
        "standing_approvals = true\n"
        "spot_check_percent = 0\n"
        "allowed_modules = []\n"
        f'no_findings = "{no_findings}"\n'
        f'planted_files = "{findings}"\n'
        "confidential = []\n"
        "contact_allowance = 20\n"
        'may_reveal = ["auditor", "admin"]\n'
        f"\n[sensitive]\n{kinds}"
        f"\n[categories]\n{categories}"
    )


PRESETS: dict[str, str] = {
    "standard": _preset(
        "standard",
        "Ordinary analysis inside the workspace runs. Everything else waits for a reviewer.",
        no_findings=Verdict.ALLOW,
        findings=Verdict.REVIEW,
    ),
    "review-all": _preset(
        "review-all",
        "Everything waits for a reviewer.",
        no_findings=Verdict.REVIEW,
        findings=Verdict.REVIEW,
    ),
    "allow-all": _preset(
        "allow-all",
        "Everything runs unasked and unmasked, still in the sandbox and on the record.",
        no_findings=Verdict.ALLOW,
        findings=Verdict.ALLOW,
    ),
}
