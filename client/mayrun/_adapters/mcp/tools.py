"""The tools as a host lists them, their calls, and their replies."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from mayrun._adapters.mcp.pictures import Picture
from mayrun._adapters.tool import DESCRIPTION, USUAL_RULES, Arguments

# Hosts commonly give up after 60 s.
WAIT_SECONDS = 45
MAX_WAIT_SECONDS = 3_600
# What a call may take beyond its wait, to finish what it is doing.
OVERRUN_SECONDS = 3
# Some hosts and proxies give up on a call that has been silent for long.
PROGRESS_SECONDS = 3


class WaitForResult(BaseModel):
    pass


class WithdrawCode(BaseModel):
    pass


ToolCall = Arguments | WaitForResult | WithdrawCode

_TOOLS: dict[str, tuple[type[ToolCall], str, str]] = {
    "run_code": (
        Arguments,
        "Run code",
        f'{DESCRIPTION} If the answer is "Still waiting", call wait_for_result.',
    ),
    "wait_for_result": (
        WaitForResult,
        "Wait for a result",
        "Go on waiting for the code that you sent with run_code, and get its result. It runs once "
        "it is approved. Call this after a run_code that was cut off, too, even hours later.",
    ),
    "withdraw_code": (
        WithdrawCode,
        "Withdraw code",
        "Take back all code that is waiting, and stop any that is running. Use it when the code "
        "is wrong or no longer wanted, and not because a review is slow.",
    ),
}


class BadCall(Exception):
    """The message is for the model."""


def listing(instructions: str) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "title": title,
            "description": text + f"\n\n{instructions or USUAL_RULES}" * (model is Arguments),
            "inputSchema": model.model_json_schema(),
        }
        for name, (model, title, text) in _TOOLS.items()
    ]


def parsed_call(name: str, arguments: Mapping[str, Any] | None) -> ToolCall:
    if name not in _TOOLS:
        raise BadCall(f"There is no tool {name[:80]!a}. The tools are {', '.join(_TOOLS)}.")
    try:
        return _TOOLS[name][0].model_validate(arguments or {})
    except ValidationError as error:
        raise BadCall(f"Nothing was sent. {faults_in(error)}") from None


def faults_in(error: ValidationError) -> str:
    places = ((".".join(map(str, each["loc"]))[:80], each["msg"]) for each in error.errors()[:5])
    return " ".join(f"{place!a}: {fault}." if place else f"{fault}." for place, fault in places)


@dataclass(frozen=True)
class Reply:
    text: str
    is_error: bool = False
    # It has no result, so nothing is lost if nobody reads it.
    is_waiting: bool = False
    pictures: tuple[Picture, ...] = ()

    @classmethod
    def delayed(cls, cause: str) -> Self:
        """For a call that may or may not have reached the console."""
        advice = "Nothing was rejected. Make the same call again. The code will not run twice."
        return cls(f"Still waiting. {cause} {advice}", is_waiting=True)

    def framed(self, before: str = "", after: str = "") -> Self:
        return replace(self, text="\n\n".join(filter(None, [before, self.text, after])))

    def to_json(self, news: str = "") -> dict[str, Any]:
        """`news` is about the session, for a model that has not been told yet."""
        content = [{"type": "text", "text": text} for text in (self.text, news) if text]
        for picture in self.pictures:
            data = base64.b64encode(picture.content).decode()
            content += [
                {"type": "text", "text": f"{picture.path}:"},
                {"type": "image", "mimeType": picture.media_type, "data": data},
            ]
        return {"content": content, "isError": self.is_error}
