import hashlib
import json
import random
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from pathlib import PurePosixPath

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.actions import executions
from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.files import trees
from approvals.models import Snapshot, TreeNode
from approvals.models.snapshots import files_in
from sandbox.jobs import Ending, Outcome
from sandbox.manifest import MAX_TIME, Entry, InvalidManifest, Kind, Manifest, Owner
from tests.rig.cast import fresh

names = st.text(
    st.characters(exclude_characters="/\0.", exclude_categories=["Cs"]), min_size=1, max_size=3
)
files = st.builds(
    Entry,
    path=st.lists(names, min_size=1, max_size=3).map(lambda parts: "/".join(parts) + ".x"),
    executable=st.booleans(),
    modified=st.integers(0, MAX_TIME),
    owner=st.sampled_from(Owner),
)


def many(count, folder=""):
    return [Entry(f"{folder}{number}.csv", size=number, sha256="a" * 64) for number in range(count)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(files, unique_by=lambda entry: entry.path), st.sampled_from([0, 200]))
def test_any_manifest_comes_back_from_nodes_that_are_canonical(entries, crowd):
    manifest = Manifest.of([*entries, *many(crowd, "crowd/")])

    tree = trees.tree_of(manifest)

    nodes = {name: json.loads(text) for name, text in tree.nodes.items()}
    trees.recent.forget()
    assert trees.manifest_of(tree.stored, lambda _: nodes) == manifest
    assert {name: rfc8785.dumps(node).decode() for name, node in nodes.items()} == tree.nodes


@pytest.mark.parametrize("folder", ["", "data/2026/"])
def test_one_new_file_beside_thousands_stores_a_few_small_nodes(folder):
    before = trees.tree_of(Manifest.of(many(9_000, folder)))

    after = trees.tree_of(Manifest.of([*many(9_000, folder), Entry(f"{folder}new.txt")]))

    added = [text for name, text in after.nodes.items() if name not in before.nodes]
    assert 0 < len(json.dumps(after.stored)) + sum(map(len, added)) < 16 * 1024


def rebuilt(entries):
    """The stored form as docs/reference/receipts.md gives it, made from nothing."""

    def name_of(node):
        return hashlib.sha256(rfc8785.dumps(node)).hexdigest()

    def node_of(rows, depth=0):
        if len(rows) <= 64:
            return {"entries": rows}
        digits = [hashlib.sha256(row["name"].encode()).hexdigest()[depth] for row in rows]
        parts = (
            [r for r, d in zip(rows, digits, strict=True) if d == key] for key in "0123456789abcdef"
        )
        return {"parts": [name_of(node_of(part, depth + 1)) for part in parts if part]}

    def row_of(entry):
        row = {"name": entry.path.rpartition("/")[2], "kind": entry.kind.value}
        if entry.kind is Kind.FOLDER:
            return row | {"node": name_of(folder(entry.path))}
        return row | {key: value for key, value in asdict(entry).items() if key != "path"}

    def folder(path):
        inside = (entries[each] for each in sorted(entries) if each.rpartition("/")[0] == path)
        return node_of(list(map(row_of, inside)))

    return {"version": 2, "root": folder("")}


def edited(entries, put, gone):
    cleared = (*gone, *(entry.path for entry in put if entry.kind is Kind.FILE))
    inside = tuple(f"{path}/" for path in cleared)
    kept = {p: e for p, e in entries.items() if p not in cleared and not p.startswith(inside)}
    folders = {str(above) for entry in put for above in PurePosixPath(entry.path).parents[:-1]}
    now = {path: Entry(path, Kind.FOLDER) for path in folders} | kept | {e.path: e for e in put}
    return None if any(now[path].kind is Kind.FILE for path in folders) else now


def is_small(entry):
    return entry.size < 2


@pytest.mark.parametrize("seed", range(4))
def test_any_edits_give_the_tree_that_the_same_files_give_from_nothing(seed):
    chance, manifest, entries, stored = random.Random(seed), Manifest(), {}, {}

    def an_entry(folder):
        path = folder + chance.choice(["a", "b", *map(str, range(150))])
        if chance.random() < 0.1:
            return Entry(path, Kind.FOLDER)
        return Entry(path, size=chance.randrange(9), sha256=str(chance.randrange(99)))

    for _ in range(30):
        folders = chance.choices(["", "a/", "a/b/", "b/"], k=2) * chance.choice([0, 1, 1, 60])
        put = list({entry.path: entry for entry in map(an_entry, folders)}.values())
        gone = chance.sample(sorted(entries), len(entries) // chance.choice([2, 30, 1000]))
        if (now := edited(entries, put, gone)) is None:
            with pytest.raises(InvalidManifest, match="both a file and a folder"):
                manifest.with_changes(put, gone)
            continue
        after = manifest.with_changes(put, gone)
        tree = trees.tree_of(after, manifest)
        stored |= {name: json.loads(text) for name, text in tree.nodes.items()}

        pairs = [(entries.get(path), now.get(path)) for path in sorted({*entries, *now})]
        files = [now[path] for path in sorted(now) if now[path].kind is Kind.FILE]
        assert tree.stored == rebuilt(now)
        assert after.differences(manifest) == [(old, new) for old, new in pairs if old != new]
        assert all(after.get((new or old).path) == new for old, new in pairs)
        assert (after.count, after.size) == (len(now), sum(entry.size for entry in files))
        assert list(after.select(is_small)) == list(filter(is_small, files))
        assert after.first(is_small, 3) == after.select(is_small)[:3]
        assert set(after.with_contents(["7"])) == {each for each in files if each.sha256 == "7"}
        if chance.random() < 0.3:
            trees.recent.forget()
        manifest, entries = trees.manifest_of(tree.stored, lambda _, nodes=stored: nodes), now


@pytest.mark.parametrize("seed", range(4))
def test_edits_of_single_paths_give_what_the_list_of_all_would(seed):
    chance, manifest = random.Random(seed), Manifest()
    paths = ["/".join(names) for depth in (1, 2, 3) for names in product("ab", repeat=depth)]

    for _ in range(200):
        kinds = {path: chance.choice([None, *Kind]) for path in chance.sample(paths, 3)}
        edits = {path: kind and Entry(path, kind) for path, kind in kinds.items()}
        listed = {entry.path: entry for entry in manifest.entries} | edits
        try:
            expected = Manifest.of(filter(None, listed.values()))
        except InvalidManifest:
            with pytest.raises(InvalidManifest):
                manifest.with_entries(edits)
        else:
            manifest = manifest.with_entries(edits)
            assert manifest.entries == expected.entries


def test_another_process_fetches_only_the_nodes_that_it_lacks():
    before = Manifest.of(many(2_000, "data/"))
    after = before.with_changes([Entry("data/new.txt")])
    roots, asked = [trees.root_of(before), trees.root_of(after)], []
    trees.recent.forget()
    trees.manifest_of(roots[0], partial(trees.nodes_in, before))

    def fetch(hashes):
        asked.extend(hashes)
        return trees.nodes_in(after, hashes)

    assert trees.manifest_of(roots[1], fetch) == after
    assert len(asked) == 3


def test_a_folder_whose_listing_is_split_stores_nothing_again_that_is_below_it():
    before = Manifest.of([*many(63), *many(500, "data/")])

    tree = trees.tree_of(before.with_changes([Entry("one more")]), before)

    assert sum(text.count('"name"') for text in tree.nodes.values()) == 65


def test_a_file_is_found_by_its_hash_among_thousands():
    copies = {Entry(path, sha256="b" * 64) for path in ("top", "big/copy", "small/deep/copy")}

    manifest = Manifest.of([*many(2_000, "big/"), *many(9, "small/"), *copies])

    assert set(manifest.with_contents(["b" * 64, ""])) == copies


def test_the_deepest_path_is_stored_and_read():
    deep = Entry("/".join("a" * 512))
    tree = trees.tree_of(Manifest.of([deep]))
    trees.recent.forget()

    read = trees.manifest_of(tree.stored, partial(trees.nodes_in, tree.manifest))

    assert read.select(is_small) == (deep,)
    assert len(read.with_changes(gone=["a"]).changes_since(read)) == 512


def test_a_process_keeps_only_so_much_in_memory(monkeypatch):
    monkeypatch.setattr(trees, "BYTES_KEPT", 300_000)
    trees.recent.forget()

    for session in range(20):
        manifest = Manifest.of(many(50, f"{session}/"))
        trees.manifest_of(trees.root_of(manifest), partial(trees.nodes_in, manifest), session)

    assert 300 <= sum(len(node.entries) for node in trees.recent.nodes.values()) <= 600


def test_a_run_beside_many_files_makes_only_a_few_nodes_and_lists_no_workspace(cast, monkeypatch):
    cast.with_inputs({f"data/{number}.csv": b"1" for number in range(300)})
    request = cast.approved("open('data/new.txt', 'w').write('new')")
    executions.claim(request, "key", request.verdict.digest)
    before = executions.start(request.id, cast.runner_id).job.manifest
    after = before.with_changes([replace(*cast.files({"new": b"new"}).files, path="data/new.txt")])
    nodes = TreeNode.objects.count()
    monkeypatch.delattr(Manifest, "entries")

    executions.finish(request.id, Outcome(Ending.FINISHED, 0, b"", after))

    assert fresh(cast.session).workspace.manifest == after
    assert TreeNode.objects.count() == nodes + 2


def test_an_altered_node_is_never_read(cast):
    cast.with_inputs({"data/a.csv": b"1"})
    node = TreeNode.objects.get()
    TreeNode.objects.update(text=node.text.replace('"user"', '"session"'))

    remembered = Snapshot.objects.get(id=cast.session.inputs_id).manifest
    assert remembered.get("data/a.csv").owner is Owner.USER
    with pytest.raises(Damage, match="altered"):
        verify()
    trees.recent.forget()
    with pytest.raises(InvalidManifest, match="altered"):
        _ = Snapshot.objects.get(id=cast.session.inputs_id).manifest


def test_only_the_nodes_that_changed_are_written_or_read_again(cast, django_assert_max_num_queries):
    files = [Entry(f"d{n % 50}/f{n}", sha256=str(n)) for n in range(2000)]
    before = Snapshot.of(trees.tree_of(Manifest.of(files)), cast.session.id)
    tree = before.tree_for(Manifest.of([*files, Entry("d7/new", sha256="new")]))

    with django_assert_max_num_queries(2) as queries:
        after = Snapshot.of(tree, cast.session.id)

    assert (
        sum(query["sql"].count("entries") for query in queries if "treenode" in query["sql"]) == 1
    )
    assert len(files_in([before, after])) == 2001
