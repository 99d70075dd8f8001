"""What the readers of Python and of shell share: the report, and the judgement of files."""
