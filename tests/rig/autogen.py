"""Real AutoGen teams around a model that replays fixed replies."""

from autogen_agentchat.agents import AssistantAgent, CodeExecutorAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.replay import ReplayChatCompletionClient


def fenced(code, tag="python"):
    return f"```{tag}\n{code}\n```"


def stock_agent(session, **options):
    return CodeExecutorAgent(
        "runner", code_executor=session.executor, approval_func=session.approve, **options
    )


def team_of(runner, *replies, termination=None):
    """Return the team and its model, whose `create_calls` show what it was told."""
    model = ReplayChatCompletionClient([*replies, "TERMINATE"])
    done = TextMentionTermination("TERMINATE", sources=["analyst"])
    team = RoundRobinGroupChat(
        [AssistantAgent("analyst", model), runner],
        termination_condition=done | termination if termination else done,
    )
    return team, model


def told(model):
    """What the runner said to the model, in order."""
    messages = model.create_calls[-1]["messages"]
    return [message.content for message in messages if getattr(message, "source", "") == "runner"]
