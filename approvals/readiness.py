"""Whether a profile can run code now, going by what runners have published."""

from dataclasses import dataclass

from approvals.models import ProfileGrant, ProfileStatus, ProfileVersion, Runner, SelfTest


@dataclass(frozen=True)
class Readiness:
    """With neither a self-test nor a problem, a runner is still finding out."""

    self_test: SelfTest | None = None
    problem: str = ""


def readiness(team_id: int, profile_name: str, pinned_image: str = "") -> Readiness:
    grant = ProfileGrant.objects.filter(team_id=team_id, name=profile_name).first()
    if grant is None:
        return Readiness(problem=f"This team may not use the profile {profile_name!r}.")
    version = ProfileVersion.current(profile_name)
    found = runner_readiness(version, pinned_image)
    failed = found.self_test.failed_walls if found.self_test else []
    if missing := [wall for wall in failed if wall not in grant.waived_walls]:
        return Readiness(
            found.self_test,
            f"The sandbox's self-test found walls missing: {', '.join(missing)}. "
            "Run `mayrun doctor`, then mend the engine or have an admin waive them.",
        )
    return found


def runner_readiness(version: ProfileVersion, pinned_image: str = "") -> Readiness:
    statuses = ProfileStatus.objects.filter(profile=version, runner__in=Runner.live())
    status = statuses.order_by("problem").first()
    if status is None:
        no_runner = "No runner is up. Start one with `mayrun serve`."
        return Readiness(problem="" if Runner.live().exists() else no_runner)
    if status.problem:
        return Readiness(problem=status.problem)
    tests = SelfTest.objects.filter(profile=version).order_by("id")
    pinned = tests.filter(image_id=pinned_image).last() if pinned_image else None
    return Readiness(pinned or tests.filter(image_id=status.image_id).last())
