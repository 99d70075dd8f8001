from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from sandbox.backends.description import Description, Isolation, Phrase


class LocalSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # Without these, the runner's own.
    user: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_.-]*$", max_length=32)] | None = None
    python: Annotated[str, Field(pattern=r"^/[^\p{C}:]+$", max_length=1024)] | None = None

    @property
    def has_separate_user(self) -> bool:
        return self.user not in (None, "root")


class Local(Description):
    name = "local"
    implementation = "sandbox.backends.local.backend:LocalBackend"
    isolation = Isolation.NONE
    table = LocalSettings
    started = "on the runner's own machine"

    def __init__(self, settings: LocalSettings | None) -> None:
        settings = settings or LocalSettings()
        machine = "runner's machine, as " + (settings.user or "the runner's own user")
        self.runs_on = f"the {machine}"
        self.place = Phrase(self.runs_on)
        self.facts = {"Runs on": Phrase(f"The {machine}")}
        self.unkept = unkept = {
            "contained": (
                "There is no sandbox. The code can reach the network, and whatever its user can on "
                "the runner's machine, with no limit on memory or CPU."
            ),
            "bound": (
                "The approval does not cover that machine's programs, packages or other files."
            ),
        }
        if not settings.has_separate_user:
            unkept["recorded"] = (
                "With no separate user, the code can read the console's keys and change its record."
            )
