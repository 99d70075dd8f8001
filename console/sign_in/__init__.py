"""How people prove who they are. docs/sign-in.md describes it."""
