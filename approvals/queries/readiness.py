"""Whether a profile can run code now, and where, going by what runners have published."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery

from approvals.db.prepared import Prepared, a_text, a_time, an_id
from approvals.models import (
    AllowedProfile,
    ProfileStatus,
    ProfileVersion,
    Runner,
    SelfTest,
    Session,
)
from approvals.models.processes import WebProcess, oldest_good_lease
from sandbox.selftest import DATASETS_WALL, NO_DATASETS

NO_RUNNER = "No runner is up. Start one with `mayrun runner`."
IMAGE_LOST = "No runner has the image that this session began with. Open a new session."


@dataclass(frozen=True)
class Readiness:
    """With neither a self-test nor a problem, a runner is still finding out."""

    self_test: SelfTest | None = None
    problem: str = ""
    # Each runner that could start a run, with the self-test of its own engine.
    runners: dict[UUID, SelfTest] = field(default_factory=dict)


def readiness_of(session: Session) -> Readiness:
    where = (session.team_id, session.profile_name, session.image_id)
    return readiness(*where, with_datasets=bool(session.datasets))


def readiness(
    team_id: int, profile_name: str, pinned_image: str = "", *, with_datasets: bool = False
) -> Readiness:
    allowed = _ALLOWED.first(team_id, profile_name)
    if allowed is None:
        return Readiness(problem=f"This team may not use the profile {profile_name!r}.")
    return runner_readiness(profile_name, pinned_image, allowed.waived_walls, with_datasets)


def awaits_demand(version: ProfileVersion) -> bool:
    """Whether a runner that has not yet tested the profile still has no cause to."""
    in_use = Session.objects.filter(ended_at=None, profile_name=version.name)
    return version.profile.description.is_tested_on_demand and not in_use.exists()


def runner_readiness(
    profile_name: str,
    pinned_image: str = "",
    waived_walls: Collection[str] = (),
    with_datasets: bool = False,
) -> Readiness:
    live = dict(_RUNNERS.all(oldest_good_lease()))
    if not live:
        return Readiness(problem="" if WebProcess.were_cut_off() else NO_RUNNER)
    working = [key for key, is_draining in live.items() if not is_draining]
    tests, problems = _findings(profile_name, pinned_image, working)
    if with_datasets:
        unable = {key: why for key, test in tests.items() if (why := _why_no_datasets(test))}
        tests, problems = {key: tests[key] for key in tests if key not in unable}, unable | problems
    holding = {key: test for key, test in tests.items() if {*test.failed_walls} <= {*waived_walls}}
    if holding:
        # A reviewer is shown the weakest sandbox that the code might get.
        weakest = max(holding.values(), key=lambda test: len(test.failed_walls))
        return Readiness(weakest, runners=holding)
    if len(tests.keys() | problems.keys()) < len(live):
        return Readiness()
    if test := next(iter(tests.values()), None):
        missing = [wall for wall in test.failed_walls if wall not in waived_walls]
        return Readiness(
            test,
            f"The sandbox's self-test found walls missing: {', '.join(missing)}. "
            "Run `mayrun doctor`, then mend the engine or have the operator waive them.",
        )
    # An image is lost only if every engine could be asked for it.
    return Readiness(problem=min(problems.values(), key=IMAGE_LOST.__eq__))


def _why_no_datasets(test: SelfTest) -> str:
    """Nothing of a backend that never offers them, for which `datasets.obstacle` has the words."""
    details = {probe["wall"]: probe["detail"] for probe in test.probes}
    if DATASETS_WALL in details or not test.profile.profile.description.offers_datasets:
        return ""
    cause = details.get(NO_DATASETS, "Its last self-test did not try one.")
    return (
        f"The profile {test.profile.name!r} cannot offer datasets. {cause} "
        "Have the operator run `mayrun doctor`, or send the files as inputs."
    )


def _findings(
    profile_name: str, pinned_image: str, runner_ids: Collection[UUID]
) -> tuple[dict[UUID, SelfTest], dict[UUID, str]]:
    """For each runner that has looked for the image, its latest self-test or its problem."""
    test_ids, problems = {}, {}
    for runner_id, pinned, image_id, problem, test_id in _STATUSES.all(profile_name):
        if runner_id not in runner_ids:
            continue
        if pinned == pinned_image or (pinned_image and image_id == pinned_image):
            if problem:
                problems[runner_id] = problem
            elif test_id:
                test_ids[runner_id] = test_id
    tests = {test_id: SelfTest.with_profile(test_id) for test_id in set(test_ids.values())}
    return {runner_id: tests[test_id] for runner_id, test_id in test_ids.items()}, problems


def _statuses() -> QuerySet[ProfileStatus, Any]:
    same = {name: OuterRef(name) for name in ("profile", "image_id", "engine")}
    latest = SelfTest.objects.filter(**same).order_by("-id").values("id")[:1]
    return (
        ProfileStatus.objects.filter(profile__name=a_text(), profile__is_current=True)
        .annotate(test=Subquery(latest))
        .order_by("id")
        .values_list("runner", "pinned", "image_id", "problem", "test")
    )


_STATUSES = Prepared(_statuses)
_ALLOWED = Prepared(lambda: AllowedProfile.objects.filter(team_id=an_id(0), name=a_text(1)))
_RUNNERS = Prepared(
    lambda: Runner.objects.filter(renewed_at__gt=a_time()).values_list("id", "is_draining")
)
