"""What the console's image installs, for the tests that stand in for that image."""

import re
from pathlib import Path

_DOCKERFILE = Path(__file__).parents[2] / "deploy/Dockerfile"
SERVER_EXTRAS = re.search(r"/source\[(.+)\]", _DOCKERFILE.read_text())[1].split(",")
