"""How people prove who they are. docs/guides/sign-in.md describes it."""
