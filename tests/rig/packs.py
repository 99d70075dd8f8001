"""Makes and checks evidence packs, and forges them as someone who holds the signing key could."""

import csv
import io
import json
from contextlib import contextmanager
from unittest import mock
from zipfile import ZipFile

import rfc8785

from approvals.actions import checkpoints, packs
from approvals.actions.writing import writing
from approvals.audit.keys import Signer
from approvals.audit.log import Entry, record
from approvals.audit.packs.archive import ArchiveWriter
from approvals.models import Checkpoint, EventKind
from approvals.queries.access import System
from approvals.search.lookup import Search
from mayrun_verify import tree
from mayrun_verify.notes import to_base64
from mayrun_verify.packs.archive import EVENTS, MEMBERS, TABLE, Question
from mayrun_verify.packs.checks import verified
from mayrun_verify.packs.summary import summary


def pack_of(*teams, by=System.OPERATOR, **asked):
    file = io.BytesIO()
    packs.write(Search(team_ids=[team.id for team in teams], **asked), by, file)
    return file.getvalue()


def told(pack, kept=None, authorities=()):
    """What the verifier says of it."""
    with verified(io.BytesIO(pack), [Signer.load().public_key], kept, authorities) as checked:
        return "\n".join(summary(checked))


def members_of(pack):
    with ZipFile(io.BytesIO(pack)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    file = io.BytesIO()
    with ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def rows_of(pack):
    return list(csv.DictReader(io.StringIO(members_of(pack)[TABLE].decode("utf-8-sig"))))


@contextmanager
def at(moment):
    """Whatever is recorded inside is dated then."""
    with mock.patch("django.utils.timezone.datetime", wraps=type(moment)) as clock:
        clock.now.return_value = moment
        yield


class Forgery:
    """A pack of one team, taken apart. Its parts can be changed, and then signed or not."""

    def __init__(self, pack):
        self.members = members_of(pack)
        self.items = [json.loads(line) for line in self.members[EVENTS].splitlines()]
        self.rows = list(csv.reader(io.StringIO(self.members[TABLE].decode(), newline="")))
        self.index = json.loads(self.members["pack.json"])

    def events_of(self, request_id):
        return [e for e in self.items if "event" in e and e["event"]["request"] == str(request_id)]

    def row_of(self, request_id):
        return next(row for row in self.rows if str(request_id) in row)

    def hide(self, *items):
        """Gives each as its hash, as for another team's event. The tree stays the signed one."""
        for item in items:
            leaf = tree.leaf_hash(rfc8785.dumps(item["event"]))
            item.clear()
            item.update(hash=to_base64(leaf), height=0)

    def strip(self, *items, keeping=()):
        for item in items:
            item.pop("masked", None)
            for part in ("content", "salts"):
                item[part] = {n: v for n, v in item.get(part, {}).items() if n in keeping}

    def unsigned(self):
        return zipped(self._members())

    def signed(self):
        file, question = io.BytesIO(), Question(**self.index["question"])
        with ZipFile(file, "w") as opened:
            archive = ArchiveWriter(opened)
            for name, content in self._members().items():
                if name in MEMBERS:
                    with archive.member(name) as member:
                        member.write(content)
            digest = archive.add_index(question, Checkpoint(note=self.index["checkpoint"]))
            data = {"pack": digest, "requests": len(self.rows) - 1}
            with writing():
                issue = record(Entry(kind=EventKind.PACK_ISSUED, team=question.teams[0], data=data))
            archive.add_signature([issue], checkpoints.sign())
        return file.getvalue()

    def _members(self):
        table = io.StringIO()
        csv.writer(table).writerows(self.rows)
        events = "".join(json.dumps(item) + "\n" for item in self.items)
        return self.members | {EVENTS: events.encode(), TABLE: table.getvalue().encode()}
