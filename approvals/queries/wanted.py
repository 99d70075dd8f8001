"""What a team's agents asked for of late, and the image lacks."""

import re
import shlex
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.utils import timezone

from approvals.models import ProfileVersion, SelfTest, Team, Verdict
from approvals.policy.findings import Missing
from sandbox.inventory import added_packages, package_name
from sandbox.profiles import DEFAULT_IMAGE

DAYS = 30
REQUESTS_READ = 5_000
NAMED = 10
_PACKAGE = re.compile(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", re.ASCII)
# Parts of hosted notebooks, whose names belong to strangers on PyPI, and ways to become root.
_NOT_TO_ADD = {"ace_tools", "caas_jupyter_tools", "google", "kaggle_secrets", "sudo", "su"}
# Popular modules whose package has another name.
_PACKAGE_OF = {
    "Bio": "biopython",
    "Crypto": "pycryptodome",
    "Levenshtein": "levenshtein",
    "PIL": "pillow",
    "bayes_opt": "bayesian-optimization",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "fpdf": "fpdf2",
    "imblearn": "imbalanced-learn",
    "odf": "odfpy",
    "pptx": "python-pptx",
    "pywt": "pywavelets",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "skopt": "scikit-optimize",
    "tabula": "tabula-py",
    "umap": "umap-learn",
    "yaml": "pyyaml",
}


@dataclass(frozen=True)
class Want:
    name: str
    sessions: int
    latest_request: UUID


@dataclass(frozen=True)
class Wanted:
    """Each list begins with what the most sessions wanted."""

    packages: list[Want]
    commands: list[Want]
    # It builds the image with those packages, and with any that were added before.
    command: str


def wanted_from(team: Team, test: SelfTest) -> Wanted:
    """By the sessions of each profile that names that image. What it has by now is left out."""
    current = ProfileVersion.objects.filter(is_current=True)
    sharing = [each.name for each in current if each.profile.image == test.profile.profile.image]
    inventory, installed = test.surroundings.inventory, set(map(package_name, test.packages))
    recent = Verdict.objects.filter(
        lacks__isnull=False,
        judged_at__gt=timezone.now() - timedelta(days=DAYS),
        revision__request__team=team,
        revision__request__session__profile_name__in=sharing,
    ).order_by("-judged_at")
    rows = recent.values_list("lacks", "revision__request", "revision__request__session")
    # By name, then by session, the latest request.
    packages: dict[str, dict[UUID, UUID]] = defaultdict(dict)
    commands: dict[str, dict[UUID, UUID]] = defaultdict(dict)
    for lacks, request, session in rows[:REQUESTS_READ]:
        for kind, name in lacks or ():
            if name in _NOT_TO_ADD:
                continue
            if kind == Missing.COMMAND:
                if not (inventory and name in inventory.commands):
                    commands[name].setdefault(session, request)
            elif not (inventory and name in inventory.modules):
                package = package_name(_PACKAGE_OF.get(name, name))
                if package not in installed and _PACKAGE.fullmatch(package):
                    packages[package].setdefault(session, request)
    most = _most_wanted(packages)
    return Wanted(most, _most_wanted(commands), _build_command(test, most) if most else "")


def _most_wanted(by_name: dict[str, dict[UUID, UUID]]) -> list[Want]:
    wants = [Want(name, len(seen), next(iter(seen.values()))) for name, seen in by_name.items()]
    return sorted(wants, key=lambda want: (-want.sessions, want.name))[:NAMED]


def _build_command(test: SelfTest, wants: list[Want]) -> str:
    names = [*added_packages(test.packages), *(want.name for want in wants)]
    image = test.profile.profile.image
    # An image that is named by its digest has to be pushed, and named anew in the profile.
    tag = [] if image == DEFAULT_IMAGE else ["--tag", image.partition("@")[0]]
    build = ["mayrun", "image", "build", *tag, "--requirements", "more-packages.txt"]
    return f"printf '%s\\n' {shlex.join(names)} > more-packages.txt\n{shlex.join(build)}"
