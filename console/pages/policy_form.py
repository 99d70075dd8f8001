"""The common settings of a policy, in plain words. Each field's name is its key in the TOML."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django import forms
from django.http import QueryDict
from pydantic import TypeAdapter, ValidationError

from approvals import limits
from approvals.policy import rules
from approvals.policy.findings import Category
from approvals.policy.rules import Policy, Treatment, Verdict
from approvals.policy.sensitive.kinds import Kind, noun_for
from approvals.queries.replay import checked_policy
from approvals.text import storable
from console.pages.policy_text import Key, plain, with_changes
from console.visible import visible

_CODE = {Verdict.ALLOW: "Run", Verdict.REVIEW: "Review", Verdict.DENY: "Deny"}
_RESULT = {Verdict.ALLOW: "Release", Verdict.REVIEW: "Review", Verdict.DENY: "Discard"}
_VALUES = {Treatment.PASS: "Pass", Treatment.MASK: "Mask", Treatment.HOLD: "Hold"}
_CATEGORIES = {
    Category.NETWORK: "Reaches the network. Only a person can grant a host.",
    Category.PROCESS: "Starts another program.",
    Category.ENVIRONMENT: "Reads environment variables or a secret file.",
    Category.DESTRUCTIVE: "Deletes, moves or overwrites the user's files.",
    Category.OUTSIDE_WORKSPACE: "Uses a path outside its own folder.",
    Category.DYNAMIC_CODE: "Builds code as it runs, as `eval` does.",
    Category.DESERIALISATION: "Loads a pickle, or other data that can run code.",
    Category.INSTALL: "Installs a package.",
    Category.HIDDEN_TEXT: "Has invisible or look-alike characters.",
    Category.UNRECOGNISED: "Could not be analysed, so it may do any of the above.",
}


class Setting(forms.Field):
    """Cleans to what the TOML holds, where None means that the key is left out."""

    unit = ""

    def __init__(self, label: str, help_text: str = "", required: bool = True) -> None:
        super().__init__(label=label, help_text=help_text, required=required)

    def shown(self, value: Any) -> str:
        return str(value)

    def read(self, text: str) -> Any:
        if not text:
            raise forms.ValidationError("Fill this in.")
        return text

    def clean(self, value: str | None) -> Any:
        return self.read(plain(storable(value or "")).strip())


class Name(Setting):
    def read(self, text: str) -> Any:
        try:
            return Policy(version=1, name=text).name
        except ValidationError:
            raise forms.ValidationError("Give a name of 1 to 80 printable characters.") from None


class Choice(Setting):
    def __init__(self, label: str, help_text: str, options: Mapping[Any, str]) -> None:
        super().__init__(label, help_text)
        self.widget = forms.RadioSelect(choices=[(str(key), options[key]) for key in options])
        self._values = {str(key): key if isinstance(key, bool) else str(key) for key in options}

    def read(self, text: str) -> Any:
        if text not in self._values:
            raise forms.ValidationError("Choose one of these.")
        return self._values[text]


class Number(Setting):
    widget = forms.TextInput(attrs={"inputmode": "decimal"})

    def __init__(self, label: str, help_text: str, unit: str, least: int, most: int) -> None:
        super().__init__(label, help_text)
        self.unit, self.least, self.most = unit, least, most

    def shown(self, value: Any) -> str:
        return f"{Decimal(str(value)).normalize():f}"

    def read(self, text: str) -> Any:
        number = _number(text.removesuffix(self.unit).strip())
        if number is None or not self.least <= number <= self.most:
            raise forms.ValidationError(f"Give a number from {self.least} to {self.most}.")
        return int(number) if number.is_integer() else number


class Count(Number):
    def read(self, text: str) -> Any:
        if not isinstance(count := super().read(text), int):
            raise forms.ValidationError("Give a whole number.")
        return count


class Minutes(Setting):
    """The TOML has seconds."""

    widget = Number.widget
    unit = "minutes"

    def shown(self, value: Any) -> str:
        return "" if value is None else f"{value / 60:.2f}".rstrip("0").rstrip(".")

    def read(self, text: str) -> Any:
        if not text and not self.required:
            return None
        seconds = round((_number(text) or 0) * 60)
        if not 1 <= seconds <= rules.MAX_EXPIRY_SECONDS:
            most = rules.MAX_EXPIRY_SECONDS // 60
            raise forms.ValidationError(
                f"Give minutes above 0 and up to {most}, such as 15 or 0.5."
            )
        return seconds


class Lines(Setting):
    widget = forms.Textarea(attrs={"rows": 3, "spellcheck": "false", "autocapitalize": "off"})

    def shown(self, value: Any) -> str:
        return "\n".join(value)

    @staticmethod
    def checked(items: list[str], kind: Any, wanted: str) -> list[str]:
        adapter: TypeAdapter[str] = TypeAdapter(kind)
        for item in items:
            try:
                adapter.validate_python(item)
            except ValidationError:
                raise forms.ValidationError(f"“{item[:40]}” is not {wanted}.") from None
        return list(dict.fromkeys(items))


class Modules(Lines):
    def read(self, text: str) -> Any:
        names = re.findall(r"""[^\s,;"'\[\]]+""", text)
        return self.checked(names, rules.ModuleName, "a name to import, such as `sklearn`")


class Globs(Lines):
    def __init__(self, label: str, help_text: str, present: Sequence[str]) -> None:
        super().__init__(label, help_text, required=False)
        # A line that was not edited stands for its name, exactly as the TOML has it.
        self._present = {visible(glob).strip(): glob for glob in present}

    def read(self, text: str) -> Any:
        lines = (line.strip() for line in text.split("\n"))
        globs = [glob for line in lines if (glob := self._present.get(line, line.strip('"')))]
        if len(globs) > rules.MAX_GLOBS:
            raise forms.ValidationError(f"Give at most {rules.MAX_GLOBS} names.")
        # Several on a line would match nothing, and so protect nothing.
        for glob in set(globs) - set(self._present.values()):
            if re.search(r"[,;\t]|\.\w+\s+\S+\.\w", glob):
                raise forms.ValidationError(
                    f"“{glob[:40]}” looks like several names. Put each on a line of its own. "
                    "In one name, write `?` for a comma or a space."
                )
        return self.checked(globs, rules.Glob, "a name of up to 200 characters")


def _number(text: str) -> float | None:
    """With no comma, since 1,440 could be either of two numbers."""
    return float(text) if re.fullmatch(r"[0-9]{1,9}\.?[0-9]{0,20}|\.[0-9]{1,20}", text) else None


@dataclass(frozen=True)
class Section:
    title: str
    about: str
    settings: Mapping[str, Setting]


def _sections(policy: Policy) -> Iterator[Section]:
    yes_or_no = {True: "Yes", False: "No"}
    categories = {
        f"categories.{each}": Choice(each.replace("-", " ").capitalize(), _CATEGORIES[each], _CODE)
        for each in Category
    }
    yield Section(
        "Before code runs",
        "It runs unasked, waits for review, or is denied. The strictest that applies wins.",
        {
            "no_findings": Choice("No findings", "No other code is treated more leniently.", _CODE),
            **categories,
            "allowed_modules": Modules(
                "More allowed modules",
                "Importing these is no finding. One per line.",
                required=False,
            ),
        },
    )
    yield Section(
        "Reviewing",
        "Who decides, and how long code waits for them.",
        {
            "approvals_needed": Count(
                "Approvals needed", "One rejection is always enough.", "", 1, rules.MAX_APPROVALS
            ),
            "owner_may_approve": Choice(
                "An owner may approve their own agent",
                "With No, a token that has no owner can run nothing.",
                yes_or_no,
            ),
            "standing_approvals": Choice(
                "Standing approvals",
                f"Reviewers may approve for a session, or for up to {limits.STANDING_DAYS} days.",
                yes_or_no,
            ),
            "expiry_seconds": Minutes("Expire after", "Unanswered code then does not run."),
            "keyed_expiry_seconds": Minutes(
                "If the agent collects later, expire after",
                "An approval then waits as long again. A day is 1440. If empty, the time above.",
                required=False,
            ),
            "escalate_after_seconds": Minutes(
                "Escalate after",
                "If empty, after two thirds of the time to expire.",
                required=False,
            ),
            "spot_check_percent": Number(
                "Spot checks", "The share of unasked runs that a person checks later.", "%", 0, 100
            ),
        },
    )
    kinds = {
        f"sensitive.{kind}": Choice(
            _capital(noun_for(kind)),
            "One of your own patterns." * (kind in policy.patterns),
            _VALUES,
        )
        for kind in (*Kind, *policy.patterns)
    }
    yield Section(
        "After code has run",
        "A sensitive value passes to the model, is masked, or holds the result for a person.",
        {
            **kinds,
            "planted_files": Choice(
                "Planted files",
                "A result with a file that the user's tools would run, such as a Makefile.",
                _RESULT,
            ),
            "confidential": Globs(
                "Confidential uploads",
                "Their sessions' results all wait for a person. One per line, such as `hr/*.csv`.",
                policy.confidential,
            ),
        },
    )
    yield Section("This version", "", {"name": Name("Name", "Requests and receipts show it.")})


def _capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def _in_effect(policy: Policy, name: str) -> Any:
    """With the default, where the TOML says nothing."""
    table, _, key = name.partition(".")
    if table == "categories":
        return policy.verdict_for(Category(key))
    if table == "sensitive":
        return policy.treatment_of(key)
    if name == "keyed_expiry_seconds" and "expiry_seconds" not in policy.model_fields_set:
        return policy.expiry_for(is_durable=True)
    return policy.verdict_for_planted_files if name == "planted_files" else getattr(policy, name)


class PolicyForm(forms.Form):
    use_required_attribute = False

    def __init__(self, text: str, posted: QueryDict | None = None) -> None:
        self.text, self.policy = text, checked_policy(text)
        super().__init__(posted)
        self._sections = list(_sections(self.policy))
        self._settings = {n: each for part in self._sections for n, each in part.settings.items()}
        for name, setting in self._settings.items():
            setting.initial = visible(setting.shown(_in_effect(self.policy, name)))
        self.fields.update(self._settings)

    @property
    def sections(self) -> list[tuple[Section, list[forms.BoundField]]]:
        return [(part, [self[name] for name in part.settings]) for part in self._sections]

    @property
    def faulty(self) -> list[forms.BoundField]:
        return [field for field in self if field.errors]

    def clean(self) -> None:
        expiry, escalation = map(
            self.cleaned_data.get, ("expiry_seconds", "escalate_after_seconds")
        )
        if expiry and escalation and escalation >= expiry:
            self.add_error("escalate_after_seconds", "Give less than the time to expire.")

    def edited(self) -> str:
        """The TOML, with only the settings that were changed. The form must be valid."""
        changes = {
            _key(name): self.cleaned_data[name] for name in self.fields if self._differs(name)
        }
        is_named = "expiry_seconds" in self.policy.model_fields_set
        if self.cleaned_data["keyed_expiry_seconds"] is None and not is_named:
            # Left out, it follows the other expiry only if the file names that.
            changes[_key("expiry_seconds")] = self.cleaned_data["expiry_seconds"]
        text = with_changes(self.text, changes)
        # Some defaults follow other settings. What the form showed must stay so.
        policy = checked_policy(text)
        drifted = {
            _key(name): self.cleaned_data[name]
            for name, setting in self._settings.items()
            if isinstance(setting, Choice | Minutes)
            and _in_effect(policy, name) != self.cleaned_data[name]
        }
        return with_changes(text, drifted)

    def _differs(self, name: str) -> bool:
        setting = self._settings[name]
        if plain(self.data.get(name, "")).strip() == setting.initial.strip():
            return False
        return bool(setting.shown(self.cleaned_data[name]) != setting.initial)


def _key(name: str) -> Key:
    return tuple(name.split("."))
