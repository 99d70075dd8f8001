"""A two-agent chat on AutoGen 0.2. Needs MAYRUN_URL and MAYRUN_TOKEN.

    pip install "./client[autogen-legacy]"

The assistant replays fixed replies: give it your `llm_config` in their place. Its code waits for
you in the console.
"""

from autogen import Agent, AssistantAgent, UserProxyAgent

from mayrun import Console

replies = iter(["```sh\neval echo $((6 * 7))\n```", "TERMINATE"])
assistant = AssistantAgent("assistant", llm_config=False)
assistant.register_reply(Agent, lambda *_, **__: (True, next(replies)))

with Console.from_env().session("A chat on 0.2") as session:
    proxy = UserProxyAgent(
        "proxy",
        human_input_mode="NEVER",
        code_execution_config={"executor": session.legacy_executor},
        is_termination_msg=lambda message: message["content"] == "TERMINATE" or session.end_reason,
    )
    proxy.initiate_chat(assistant, message="Multiply 6 by 7.")
