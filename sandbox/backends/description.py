"""What a backend says of itself. Every process reads this, so it needs no backend's library."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import Enum, auto
from importlib.util import find_spec
from typing import Any, ClassVar

from pydantic import BaseModel, ValidationInfo

from sandbox.extras import needs_extra


class Isolation(Enum):
    # One of Mayrun's, with the profile's image and limits.
    CONTAINER = auto()
    # Someone else's walls, which Mayrun cannot verify.
    PROVIDER = auto()
    # Analysis alone then approves nothing.
    NONE = auto()


@dataclass(frozen=True)
class Phrase:
    """Plain text for a page. A name that came from settings is set apart from the rest."""

    before: str = ""
    name: str = ""
    after: str = ""
    # What the name is short for, if anything.
    in_full: str = ""


class Description:
    """The class describes a backend, and an instance describes it with one profile's settings."""

    # Of the backend, its table in a profile, and its extra.
    name: ClassVar[str]
    # Its `Backend`, as "module:Class". That is imported only when it is used.
    implementation: ClassVar[str]
    isolation: ClassVar[Isolation]
    # The frozen model of its table. A profile may leave the table out if every key has a default.
    table: ClassVar[type[BaseModel] | None] = None
    # A module that only its extra installs.
    library: ClassVar[str] = ""
    # Whether a kernel keeps variables from one run to the next.
    keeps_state: ClassVar[bool] = False
    grants_hosts: ClassVar[bool] = False
    # Whether code can read a dataset there, from disk and read-only.
    offers_datasets: ClassVar[bool] = False
    # The platform's own limit on a run, in seconds.
    max_timeout: ClassVar[int | None] = None
    # Whether every console has a profile of this name.
    has_built_in_profile: ClassVar[bool] = False
    # Whether a runner leaves a profile's self-test until a session asks for the profile.
    is_tested_on_demand: ClassVar[bool] = False
    # Another backend, whose engine this one's sandboxes take room on.
    shares_engine_with: ClassVar[str] = ""

    # Each point of the promise that it cannot keep, with a sentence for reviewers and receipts.
    unkept: Mapping[str, str] = {}
    # More rows for a request's page, by their labels.
    facts: Mapping[str, Phrase] = {}
    # The rest is said only where there is no container. What is left unsaid is shown at its worst.
    runs_on = ""  # in full, for commands
    place = Phrase("an unnamed machine")  # "On ..."
    started = "outside any container"  # "It was started ..."
    network: Phrase | None = None  # why code cannot reach it
    resources = "No limit"  # of memory and CPU

    def __init__(self, settings: Any) -> None:
        """`settings` is the profile's table, or None."""

    @staticmethod
    def check_table(settings: Any, so_far: ValidationInfo) -> Any:
        """Return it, or raise PydanticCustomError. `so_far.data` has the profile's other keys."""
        return settings

    @classmethod
    def needing_extra(cls) -> AbstractContextManager[None]:
        purpose = f"The {cls.name.capitalize()} backend"
        return needs_extra(cls.name, purpose) if cls.library else nullcontext()

    @classmethod
    def ensure_installed(cls) -> None:
        """Raises MissingExtra, without loading the library."""
        with cls.needing_extra():
            if cls.library and not find_spec(cls.library):
                raise ModuleNotFoundError(cls.library)
