"""A session's parts for AutoGen's AgentChat. Saved teams refer to them by these names."""

from mayrun._adapters import needing_extra

with needing_extra("autogen", "Using Mayrun with AutoGen 0.7"):
    from mayrun._adapters.autogen.agent import ReviewedAgent
    from mayrun._adapters.autogen.executor import Executor
    from mayrun._adapters.autogen.state import save_state
    from mayrun._adapters.autogen.termination import SessionEnded, TextMentionFrom

__all__ = ["Executor", "ReviewedAgent", "SessionEnded", "TextMentionFrom", "save_state"]
