"""Writes a long history in bulk: real rows, files and events, without a commit for each."""

import hashlib
import itertools
import random
import uuid
from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from django.db import connection
from django.utils import timezone

from approvals.actions import indexing, people, processes, teams, tokens
from approvals.actions.writing import writing
from approvals.audit import entries, log, proofs
from approvals.audit.request_rows import entries_of
from approvals.digests import Binding, digest_of
from approvals.files.store import TeamFiles
from approvals.files.trees import tree_of
from approvals.models import (
    Decision,
    Execution,
    FileReference,
    ProfileVersion,
    Request,
    Revision,
    Role,
    SearchProgress,
    Session,
    Snapshot,
    Team,
    Token,
    Verdict,
)
from approvals.models.search import SearchFile
from approvals.queries.access import System
from approvals.queries.bundles import Bundle
from approvals.search import files
from approvals.search.documents import Document, document_of
from benchmarks.audit import texts
from sandbox.jobs import Image
from sandbox.manifest import Entry, Manifest
from sandbox.selftest import Probe

TEAM_SHARES = {"default": 80, "risk": 19, "tiny": 1}
SESSIONS_A_COMMIT = 200
REQUESTS_A_SESSION = 8
_STATUS_AFTER = {
    "request.submitted": "held",
    "request.approved": "approved",
    "request.rejected": "rejected",
    "execution.queued": "queued",
    "execution.started": "running",
    "execution.ended": "finished",
}


class History:
    def __init__(self, events_a_year: int) -> None:
        self._chance = random.Random(5)
        self._ids = itertools.count(1)
        self._runs = itertools.count()
        self._clock = timezone.now() - timedelta(days=365)
        self._tick = timedelta(days=350) / events_a_year
        self._stored: set[tuple[int, str]] = set()
        profile = ProfileVersion.current("default")
        image, probes = Image("sha256:" + "ab" * 32, ()), [Probe("memory", True, "")]
        self._test = processes.store_self_test(profile, image, probes)
        self._casts = [_cast(name) for name in TEAM_SHARES]

    def grow_to(self, size: int) -> None:
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA cache_size = -500000")
        self._tree = proofs.tree_at(proofs.record_size())
        while self._tree.size < size:
            self._rows: dict[Any, list[Any]] = defaultdict(list)
            self._events: list[tuple[Any, ...]] = []
            self._contents: list[tuple[Any, ...]] = []
            self._documents: list[Document] = []
            for _ in range(SESSIONS_A_COMMIT):
                if self._tree.size < size:
                    self._session()
            self._commit()
        connection.close()

    def _session(self) -> None:
        team, policy, agents, reviewers = self._chance.choices(
            self._casts, list(TEAM_SHARES.values())
        )[0]
        names = {texts.file_name(self._chance) for _ in range(2)}
        inputs = self._snapshot([self._file(team, name, name) for name in names])
        session = self._add(
            Session(
                team=team,
                token=self._chance.choice(agents),
                key=uuid.uuid4().hex,
                title=texts.title(self._chance),
                profile_name="default",
                timeout=60,
                inputs=inputs,
                workspace=inputs,
                opened_at=self._now(),
                end_reason="The agent left the session.",
            )
        )
        self._record(entries.session_opened(session))
        self._about(session, "session.inputs_stored", self._now(), manifest=inputs.sha256)
        held = {entry.sha256 for entry in inputs.manifest.files}
        for index in range(REQUESTS_A_SESSION):
            rows, number = self._request(session, policy, reviewers), self._tree.size + 1
            if rows.execution:
                held.add(rows.execution.output_sha256)
            self._documents.append(document_of(rows, number, turn=number + 1))
            if not index:
                listed = files.difference(None, files.Listing(rows.request, None, None))
                for key, (name, sha256, path) in listed.new.items():
                    own = {"session_id": session.id, "since": number + 1}
                    self._add(SearchFile(key=key, name=name, sha256=sha256, path=path, **own))
            judged = "approved" if rows.verdicts[0].allows else "pending"
            for entry in entries_of(rows):
                self._record(entry, _STATUS_AFTER.get(entry.kind, judged))
        for sha256 in held:
            self._add(FileReference(session=session, sha256=sha256))
        session.ended_at = self._now()
        self._about(session, "session.ended", session.ended_at, reason=session.end_reason)

    def _request(self, session: Session, policy: Any, reviewers: list[Any]) -> Bundle:
        chance, row_id = self._chance, next(self._ids)
        code, findings = texts.program(chance, session.workspace.manifest.files[0].path, row_id)
        request = Request(
            team=session.team, session=session, key=str(row_id), submitted_at=self._now()
        )
        stored = [{"language": "python", "code": code}]
        revision = Revision(id=row_id, request=request, stored=stored, sha256=digest_of(stored))
        sandbox = (self._test.image_id, self._test.profile.profile, session.timeout)
        request.verdict = verdict = Verdict(
            id=row_id,
            revision=revision,
            digest=Binding(
                session.id,
                revision.blocks,
                *sandbox,
                session.workspace.manifest,
                session.workspace.sha256,
            ).digest,
            workspace=session.workspace,
            self_test=self._test,
            policy=policy,
            answer="review" if findings else "allow",
            stored_findings=findings,
            judged_at=self._now(),
        )
        rows = Bundle(self._add(request), [self._add(revision)], [self._add(verdict)])
        approved = not findings or chance.random() < 0.8
        if findings:
            decision = Decision(request=request, verdict=verdict, digest=verdict.digest)
            decision.reviewer, decision.approved = chance.choice(reviewers), approved
            decision.reason, decision.decided_at = texts.reason(chance), self._now()
            rows.decisions.append(self._add(decision))
        request.status = "finished" if approved else "rejected"
        if approved:
            run = Execution(request=request, verdict=verdict, workspace=session.workspace)
            run.ending = ""
            run.queued_at, run.started_at, run.ended_at = self._now(), self._now(), self._now()
            run.self_test, run.exit_code = self._test, int(chance.random() < 0.1)
            output = texts.output(chance, next(self._runs))
            run.output_sha256 = self._file(session.team, "", output).sha256
            read = session.workspace.manifest.files[0]
            run.opened = {"files": [{"path": read.path, "sha256": read.sha256}], "complete": True}
            rows.execution = self._add(run)
        return rows

    def _file(self, team: Team, path: str, text: str) -> Entry:
        sha256 = hashlib.sha256(content := text.encode()).hexdigest()
        if (team.id, sha256) not in self._stored:
            self._stored.add((team.id, TeamFiles(team.id).save([content])))
        return Entry(path, size=len(content), sha256=sha256)

    def _snapshot(self, files: list[Entry]) -> Snapshot:
        stored = tree_of(Manifest.of(files)).stored
        return self._add(Snapshot(id=next(self._ids), stored=stored, sha256=digest_of(stored)))

    def _about(self, session: Session, kind: str, at: datetime, **content: str) -> None:
        about = {"by": session.token, "team": session.team_id, "session": session.id}
        self._record(log.Entry(kind=kind, at=at, content=content, **about))

    def _record(self, entry: log.Entry, status: str | None = None) -> None:
        number = self._tree.size + 1
        body, contents = log.sealed(entry, number, status)
        at = connection.ops.adapt_datetimefield_value(entry.at)
        ids = [each and each.hex for each in (entry.session, entry.request)]
        self._events.append(
            (number, body, self._tree.append(body), entry.kind, at, entry.team, *ids)
        )
        self._contents += [(number, *content) for content in contents]

    def _commit(self) -> None:
        with writing():
            for model, rows in self._rows.items():
                model.objects.bulk_create(rows)
            insert_events(self._events, self._contents)
            indexing.store(self._documents)
            SearchProgress.objects.update_or_create(defaults={"indexed": self._tree.size})

    def _add(self, row: Any) -> Any:
        self._rows[type(row)].append(row)
        return row

    def _now(self) -> datetime:
        self._clock += self._tick
        return self._clock


def insert_events(events: list[tuple[Any, ...]], contents: list[tuple[Any, ...]]) -> None:
    with connection.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO approvals_event (number, body, hashes, kind, at, team_id, session_id,"
            " request_id) VALUES (%s, %s, %s, %s, %s, %s, %s, %s)",
            events,
        )
        cursor.executemany(
            "INSERT INTO approvals_content (event_id, name, salt, value) VALUES (%s, %s, %s, %s)",
            contents,
        )


def _cast(name: str) -> tuple[Any, ...]:
    team = Team.objects.filter(name=name).first() or teams.create(name, System.OPERATOR)
    agents = [Token.holding(tokens.create(f"agent-{n}", team, System.OPERATOR)) for n in range(5)]
    reviewers = [
        people.add_user(f"{name}-{n}", uuid.uuid4().hex, team, Role.REVIEWER, System.OPERATOR)
        for n in range(3)
    ]
    return team, team.policies.latest(), agents, reviewers
