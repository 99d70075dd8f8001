"""AutoGen's AgentChat. `mayrun.autogen` has the public names."""
