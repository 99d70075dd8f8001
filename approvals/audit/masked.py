"""Events as they leave the console: with the sensitive values in their content masked."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any
from uuid import UUID

from approvals.audit.stored import Stored
from approvals.db.prepared import Prepared, a_uuid
from approvals.models import Execution, Session, Snapshot
from approvals.policy.rules import Policy
from approvals.queries.masks import Mask, policy_in_force
from sandbox.manifest import Manifest

SESSIONS_REMEMBERED = 256

# The names of content that an agent or a person wrote, and of content that comes from files.
_WORDS = ("code", "context", "findings", "reason", "title", "on_behalf_of", "answer")
_DATA = ("objections", "writable", "confidential")
_REACHED = Prepared(
    lambda: Snapshot.objects.filter(
        id__in=Execution.objects.filter(request=a_uuid()).values("verdict__workspace")
    )
)


class Masks:
    """For one page or export, so that each team's policy and each session is read once."""

    def __init__(self, *, are_lifted: bool = False) -> None:
        self._are_lifted = are_lifted
        self.of = lru_cache(SESSIONS_REMEMBERED)(self._of)
        self._policies: dict[int, Policy] = {}

    def masked_in(self, event: Stored) -> dict[str, Any]:
        """By name, each content that has a value to mask, as it is shown."""
        if self._are_lifted or not (session_id := event.fields["session"]):
            return {}
        content, shown = event.content, {}
        for name, value in content.items():
            if name in _WORDS:
                shown[name] = _each_text(value, self.of(session_id).words)
            elif name == "objections" and self.of(session_id).session.is_confidential:
                # The others name files, which a reviewer may have struck.
                shown[name] = [each for each in value if not each["path"]]
            elif name in _DATA:
                shown[name] = _each_text(value, self.of(session_id).data)
            elif name == "result":
                shown[name] = value | _of_a_run(value, self.of(session_id))
            elif name == "opened":
                workspace = _reached_by(event.fields["request"])
                shown[name] = self.of(session_id).opened(value, workspace)
        return {name: value for name, value in shown.items() if value != content[name]}

    def content_of(self, event: Stored) -> dict[str, Any]:
        return event.content | self.masked_in(event)

    def _of(self, session_id: str) -> Mask:
        session = Session.objects.only("team", "mask_key", "confidential", "outlines").get(
            id=session_id
        )
        if session.team_id not in self._policies:
            self._policies[session.team_id] = policy_in_force(session.team_id)
        return Mask(session, self._policies[session.team_id])


def _reached_by(request_id: str) -> Manifest:
    snapshot = _REACHED.first(UUID(request_id))
    return snapshot.manifest if snapshot else Manifest()


def _of_a_run(result: Mapping[str, Any], mask: Mask) -> dict[str, Any]:
    # Notices and tables are output too. What was released of them is in the answer.
    is_withheld = mask.session.is_confidential
    shown = {"notices": [] if is_withheld else _each_text(result["notices"], mask.data)}
    if "traffic" in result:
        shown["traffic"] = _each_text(result["traffic"], mask.data)
    if cell := result.get("cell"):
        shown["cell"] = cell | {"tables": [] if is_withheld else [*map(mask.table, cell["tables"])]}
    return shown


def _each_text(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {name: _each_text(each, mask) for name, each in value.items()}
    if isinstance(value, list):
        return [_each_text(each, mask) for each in value]
    return mask(value) if isinstance(value, str) else value
