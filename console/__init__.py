"""The outside of Mayrun: settings, pages, sockets, the agent API and commands."""
