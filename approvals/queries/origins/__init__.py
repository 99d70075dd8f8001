"""Where flagged code came from: passages of a session's inputs and outputs. It is only evidence."""
