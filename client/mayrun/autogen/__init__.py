"""A session's parts for AutoGen's AgentChat. Saved teams refer to them by these names."""

from mayrun._extras import needing_extra

with needing_extra("autogen", "Using Mayrun with AutoGen 0.7"):
    from mayrun.autogen._agent import ReviewedAgent
    from mayrun.autogen._executor import Executor
    from mayrun.autogen._termination import SessionEnded, TextMentionFrom

__all__ = ["Executor", "ReviewedAgent", "SessionEnded", "TextMentionFrom"]
