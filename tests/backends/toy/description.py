from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import PydanticCustomError

from sandbox.backends.description import Description, Isolation, Phrase


class ToySettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    room: str
    shelf: int = Field(default=1, le=9)


class Toy(Description):
    name = "toy"
    implementation = "sandbox.backends.toy.backend:ToyBackend"
    isolation = Isolation.PROVIDER
    table = ToySettings
    max_timeout = 90
    started = "in a <toy> box"
    resources = "What <fits>"

    def __init__(self, settings):
        self.runs_on = f"shelf {settings.shelf} of {settings.room}"
        self.place = Phrase("a <shelf> in ", settings.room, in_full=self.runs_on)
        self.network = Phrase("Unplugged in ", settings.room, " <today>")
        self.facts = {"<Shelf>": Phrase(str(settings.shelf))}
        self.unkept = {"contained": "The box has no <lid>."}

    @staticmethod
    def check_table(settings, so_far):
        if settings and so_far.data.get("rehearsal"):
            raise PydanticCustomError("toy", "Set `rehearsal = false`")
        return settings
