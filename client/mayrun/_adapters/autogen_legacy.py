"""Fits a session to the synchronous executor protocol of AutoGen 0.2."""

from typing import Any

from mayrun._adapters import needing_extra
from mayrun._adapters.fences import CUT_OFF, RUNNABLE_TAGS, parse_message, unwrapped
from mayrun._adapters.snippets import is_excerpt
from mayrun._gateway import Gateway
from mayrun._models import Block, Context
from mayrun._results import for_the_model

with needing_extra("autogen-legacy", "session.legacy_executor"):
    from autogen.code_utils import content_str, infer_lang
    from autogen.coding.base import CodeBlock, CodeResult


class _ExplainedBlock(CodeBlock):
    """The executor is given only blocks, so they carry the words around them."""

    explanation: str


class _CutOffBlock(CodeBlock):
    """Stands for a message that ends in the middle of its code."""


class Extractor:
    def extract_code_blocks(self, message: Any) -> list[CodeBlock]:
        parsed = parse_message(content_str(message), (*RUNNABLE_TAGS, ""))
        if parsed.is_cut_off:
            return [_CutOffBlock(code="", language="unknown")]
        tagged = [Block(b.language or _guessed_language(b.code), b.code) for b in parsed.blocks]
        blocks = [block for block in tagged if block.language in RUNNABLE_TAGS]
        if all(map(is_excerpt, blocks)):
            # It is feedback. 0.2 goes on to the message before, and never says whose that is.
            return []
        return [
            _ExplainedBlock(code=block.code, language=block.language, explanation=parsed.prose)
            for block in blocks
        ]


class LegacyExecutor:
    """Blocks until the code has been reviewed and, if it is approved, has run."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    @property
    def code_extractor(self) -> Extractor:
        return Extractor()

    def execute_code_blocks(self, code_blocks: list[CodeBlock]) -> CodeResult:
        if any(isinstance(block, _CutOffBlock) for block in code_blocks):
            return CodeResult(exit_code=1, output=CUT_OFF)
        blocks = unwrapped(Block(block.language, block.code) for block in code_blocks)
        explanations = (b.explanation for b in code_blocks if isinstance(b, _ExplainedBlock))
        context = Context(explanation=next(explanations, ""))
        result = self._gateway.run(blocks, context).blocking_result()
        return CodeResult(exit_code=result.exit_code, output=for_the_model(result))

    def restart(self) -> None:
        """Every run starts in a new process, so there is nothing to reset."""


def _guessed_language(code: str) -> str:
    """AutoGen 0.2 runs a fence with no tag if it compiles, and its users count on that."""
    try:
        return infer_lang(code)
    except (ValueError, RecursionError, MemoryError):
        return ""
