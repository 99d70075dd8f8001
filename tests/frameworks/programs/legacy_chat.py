"""An AutoGen 0.2 chat. Takes the way to run it, and the model's URL."""

import asyncio
import sys

from autogen import AssistantAgent, UserProxyAgent

from mayrun import Console


def agents(session, model_url):
    model = {"model": "stand-in", "base_url": model_url, "api_key": "none", "price": [0, 0]}
    proxy = UserProxyAgent(
        "proxy",
        human_input_mode="NEVER",
        code_execution_config={"executor": session.legacy_executor},
        is_termination_msg=lambda message: message["content"] == "TERMINATE",
    )
    return proxy, AssistantAgent("analyst", llm_config={"config_list": [model], "cache_seed": None})


def plain(session, model_url):
    with session:
        proxy, analyst = agents(session, model_url)
        proxy.initiate_chat(analyst, message="Go")


async def _in_a_running_loop(session, model_url):
    plain(session, model_url)


async def _async_chat(session, model_url):
    proxy, analyst = agents(session, model_url)
    await proxy.a_initiate_chat(analyst, message="Go")


async def _async_chat_in_async_with(session, model_url):
    async with session:
        await _async_chat(session, model_url)


def _async_chat_in_with(session, model_url):
    with session:
        asyncio.run(_async_chat(session, model_url))


WAYS = {
    "plain": plain,
    "in a running loop": lambda *given: asyncio.run(_in_a_running_loop(*given)),
    "async chat in with": _async_chat_in_with,
    "async chat in async with": lambda *given: asyncio.run(_async_chat_in_async_with(*given)),
}

if __name__ == "__main__":
    WAYS[sys.argv[1]](Console.from_env().session("A chat"), sys.argv[2])
