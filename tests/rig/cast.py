"""A small fixed cast for tests of the rules, which need a database but no server or Docker."""

import uuid

from approvals.actions import (
    decisions,
    executions,
    people,
    policies,
    processes,
    rehearsals,
    releases,
    sessions,
    teams,
    tokens,
    uploads,
)
from approvals.actions.processes import Found
from approvals.actions.submissions import Context, submit
from approvals.files.store import TeamFiles
from approvals.models import ProfileVersion, Role, Team, Token
from approvals.queries.access import System
from approvals.queries.strikes import Strikes
from sandbox.jobs import Ending, Image, Outcome
from sandbox.manifest import Entry, Manifest
from sandbox.selftest import Probe
from tests.rig.saved_rows import SavedRows

PASSWORD = "correct horse"
FLAGGED = "import socket\nsocket.gethostname()\n"
DATASETS = Probe("datasets", True, "")


def key():
    return uuid.uuid4().hex


@SavedRows
def _teams_and_people():
    teams.set_up_defaults()
    team, other = Team.objects.get(name="default"), teams.create("other", System.OPERATOR)
    roles = {"rita": Role.REVIEWER, "raj": Role.REVIEWER, "otto": Role.AUDITOR, "ada": Role.ADMIN}
    users = [people.add_user(n, PASSWORD, team, role, System.OPERATOR) for n, role in roles.items()]
    outsider = people.add_user("outsider", PASSWORD, other, Role.ADMIN, System.OPERATOR)
    return team, other, *users, outsider


class Cast:
    def __init__(self):
        self.team, self.other_team, *users = _teams_and_people()
        self.rita, self.raj, self.otto, self.ada, self.outsider = users
        self.secret = tokens.create("analysts", self.team, System.OPERATOR)
        self.token = Token.holding(self.secret)
        self.runner_id = uuid.uuid4()
        processes.renew_runner_lease(self.runner_id)
        self.images = []
        self.publish_image("sha256:first")
        self.session = self.open_session()

    def publish_image(self, image_id, holds=True, packages=(), inventory=None, more=(DATASETS,)):
        profile = ProfileVersion.current("default")
        image, probes = Image(image_id, packages), [Probe("memory", holds, ""), *more]
        processes.store_self_test(profile, image, probes, inventory=inventory)
        self.images.insert(0, image_id)
        pinned = [Found(pinned=each, image_id=each) for each in self.images[1:]]
        processes.publish_statuses(self.runner_id, profile, [Found(image_id=image_id), *pinned])

    def open_session(self, title="Sales", **options):
        return sessions.open_session(self.token, key(), title, **options)

    def files(self, contents):
        store = TeamFiles(self.team.id)
        return Manifest.of(
            Entry(path, size=len(content), sha256=store.save([content]))
            for path, content in contents.items()
        )

    def changed(self, manifest, contents):
        written = self.files({path: each for path, each in contents.items() if each is not None})
        untouched = [entry for entry in manifest.entries if entry.path not in contents]
        return Manifest.of([*untouched, *written.entries])

    def with_inputs(self, contents, **options):
        """From here on, the session is a new one that has these."""
        self.session = self.open_session(**options)
        uploads.set_inputs(self.session, self.files(contents))

    def release(self, request, reviewer=None, note="", **struck):
        digest, struck = request.held_result.digest, Strikes(**struck)
        releases.release(request, reviewer or self.rita, digest, note, struck)
        return fresh(request)

    def discard(self, request, reviewer=None, reason=""):
        releases.discard(request, reviewer or self.rita, request.held_result.digest, reason)
        return fresh(request)

    def workspace(self):
        store, files = TeamFiles(self.team.id), fresh(self.session).workspace.manifest.files
        return {entry.path: store.read(entry.sha256) for entry in files}

    def submit(self, code=FLAGGED, session=None, **context):
        return submit(session or self.session, key(), [("python", code)], Context(**context))

    def approved(self, code=FLAGGED, note="", **options):
        request = self.submit(code, **options)
        if request.status == "pending":
            decisions.approve(request, self.rita, request.verdict.digest, note)
        return request

    def rejected(self, code=FLAGGED, reason="No.", **options):
        request = self.submit(code, **options)
        decisions.reject(request, self.rita, request.verdict.digest, reason)
        return request

    def queued(self, code=FLAGGED, **options):
        request = self.approved(code, **options)
        executions.claim(request, key(), request.verdict.digest)
        return request

    def running(self, code=FLAGGED, **options):
        request = self.queued(code, **options)
        assert executions.start(request.id, self.runner_id)
        return fresh(request)

    def finished(self, code=FLAGGED, output=b"done\n", files=None, exit_code=0, **options):
        return self.finish(self.approved(code, **options), output, files, exit_code)

    def finish(self, request, output=b"done\n", files=None, exit_code=0):
        """Take a pending or approved request to its run's end. In `files`, None deletes."""
        if request.status == "pending":
            decisions.approve(request, self.rita, request.verdict.digest)
        executions.claim(request, key(), request.verdict.digest)
        assert executions.start(request.id, self.runner_id)
        manifest = self.changed(request.verdict.workspace.manifest, files or {})
        executions.finish(request.id, Outcome(Ending.FINISHED, exit_code, output, manifest))
        return fresh(request)

    def rehearsed(self, request):
        rehearsals.rehearse(request, self.rita, request.verdict.digest)
        rehearsal = request.rehearsals.last()
        assert rehearsals.start(rehearsal.id, self.runner_id)
        outcome = Outcome(Ending.FINISHED, 0, b"rehearsed\n", self.files({"trial.csv": b"3"}))
        rehearsals.finish(rehearsal.id, outcome)
        return fresh(rehearsal)

    def use_policy(self, settings):
        policies.adopt(self.team, f'version = 1\nname = "ours"\n{settings}', self.ada)


def fresh(row):
    return type(row).objects.get(pk=row.pk)
