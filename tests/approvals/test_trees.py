import json

import pytest
import rfc8785
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals.audit.checks import Damage
from approvals.audit.verify import verify
from approvals.files import trees
from approvals.models import Snapshot, TreeNode
from approvals.models.snapshots import files_in
from sandbox.manifest import MAX_TIME, Entry, InvalidManifest, Manifest, Owner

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
    assert trees.manifest_of(tree.stored, lambda _: nodes) == manifest
    assert {name: rfc8785.dumps(node).decode() for name, node in nodes.items()} == tree.nodes


@pytest.mark.parametrize("folder", ["", "data/2026/"])
def test_one_new_file_beside_thousands_stores_a_few_small_nodes(folder):
    before = trees.tree_of(Manifest.of(many(9_000, folder)))

    after = trees.tree_of(Manifest.of([*many(9_000, folder), Entry(f"{folder}new.txt")]))

    added = [text for name, text in after.nodes.items() if name not in before.nodes]
    assert 0 < len(json.dumps(after.stored)) + sum(map(len, added)) < 16 * 1024


def test_an_altered_node_is_never_read(cast):
    cast.with_inputs({"data/a.csv": b"1"})
    node = TreeNode.objects.get()
    TreeNode.objects.update(text=node.text.replace('"user"', '"session"'))

    with pytest.raises(InvalidManifest, match="altered"):
        _ = Snapshot.objects.get(id=cast.session.inputs_id).manifest
    with pytest.raises(Damage, match="altered"):
        verify()


def test_only_the_nodes_that_changed_are_written_or_read_again(cast, django_assert_max_num_queries):
    files = [Entry(f"d{n % 50}/f{n}", sha256=str(n)) for n in range(2000)]
    before = Snapshot.of(trees.tree_of(Manifest.of(files)), cast.session.id)
    tree = trees.tree_of(Manifest.of([*files, Entry("d7/new", sha256="new")]))

    with django_assert_max_num_queries(10) as queries:
        after = Snapshot.of(tree, cast.session.id)

    assert (
        sum(query["sql"].count("entries") for query in queries if "treenode" in query["sql"]) == 1
    )
    assert len(files_in([before, after])) == 2001
