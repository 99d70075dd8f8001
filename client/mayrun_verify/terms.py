"""What must be the same for one decision to cover more than one request.

The console decides by these definitions, and the verifier checks by them.
"""

import hashlib
import hmac
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import rfc8785

from mayrun_verify.receipt import digest_of

VERSION = 1
# These run what is in some text or data, which nobody has read.
_RUNS_DATA = ("dynamic-code", "deserialisation")


@dataclass(frozen=True)
class Case:
    """A request as its reviewer is shown it. Each part is as its events have it."""

    code: Sequence[Mapping[str, str]]
    findings: Sequence[Mapping[str, Any]]
    binding: Mapping[str, Any]
    kernel: Mapping[str, Any] | None
    # None if the agent did not say.
    has_work_dir: bool | None

    @cached_property
    def likeness(self) -> str:
        """Requests with the same one can be decided together."""
        has_cells = self.kernel and self.kernel["cells"]
        return digest_of(
            {
                "version": VERSION,
                "code": self.code,
                "findings": self.findings,
                "modules": self.binding["modules"],
                "profile": self.binding["profile"],
                # What ran before decides what a cell means.
                "kernel": self.kernel if has_cells else None,
            }
            | ({"datasets": self._datasets} if self._datasets else {})
        )

    @property
    def _datasets(self) -> list[Mapping[str, str]]:
        return list(self.binding.get("datasets", ()))

    @property
    def runs_unread_code(self) -> bool:
        return any(
            each.get("runs_unread")
            or each["category"] in _RUNS_DATA
            or (each["category"] in ("process", "unrecognised") and "targets" not in each)
            for each in self.findings
        )

    @property
    def stands_for_findings(self) -> bool:
        """Otherwise an approval for the session covers only the same code."""
        return bool(self.findings) and all(
            "targets" in each and not each.get("needs_same_code") for each in self.findings
        )

    @cached_property
    def _other_modules(self) -> list[str]:
        own = {hashlib.sha256(block["code"].encode()).hexdigest() for block in self.code}
        return sorted(set(self.binding["modules"]) - own)

    def terms(self, *, is_exact: bool) -> list[Any]:
        """A standing approval covers a request if it has every one of these."""
        terms: list[Any] = [
            ["sandbox", self.binding["image"], self.binding["profile"], *self._datasets],
            ["folder", self.has_work_dir is not False],
        ]
        if files := self._other_modules:
            terms.append(["modules", files])
        terms += map(_term_of, self.findings)
        if is_exact or not self.stands_for_findings:
            terms.append(["code", self.likeness])
        return terms

    def seals(self, salt: str, *, is_exact: bool) -> set[str]:
        """They can stay on the record, since they tell nothing once the salt is erased."""
        key = bytes.fromhex(salt)
        terms = self.terms(is_exact=is_exact)
        return {hmac.digest(key, rfc8785.dumps([VERSION, each]), "sha256").hex() for each in terms}


def _term_of(finding: Mapping[str, Any]) -> list[Any]:
    """It does not matter which function reads a named variable, or starts a named command."""
    category, targets = finding["category"], finding.get("targets")
    is_named = category in ("environment", "process") and targets and "*" not in targets
    message = None if is_named else finding["message"]
    return ["finding", category, message, finding.get("paths"), finding.get("harm"), targets]
