"""Opening a snapshot, looking documents up in it, and noticing a new or damaged one."""

import json
import shutil

import pytest

from qd_middleware.config.settings import EmbedderSettings
from qd_middleware.embedding.embedder import Embedder
from qd_middleware.snapshot import watcher
from qd_middleware.snapshot.snapshot import Snapshot
from qd_middleware.snapshot.watcher import Watcher

MANUAL = (
    "The council met to discuss the annual budget for roads and bridges. " * 40
    + "Penguins hunt krill under the Antarctic ice. " * 12
    + "The minutes of the last meeting were read and approved by all. " * 40
)
TEXTS = {
    "sofa": "A grey sofa with three seats",
    "tap": "How to fix a leaking tap",
    "naïve/id": "Sourdough bread for beginners",
    "manual": MANUAL.strip(),
    "stop words": "To be or not to be",
}


@pytest.fixture(scope="module")
def embedder():
    return Embedder(EmbedderSettings())


@pytest.fixture(scope="module")
def index(make_index):
    return make_index({id: {"text": text} for id, text in TEXTS.items()})


@pytest.fixture(scope="module")
def published(warm, index, tmp_path_factory):
    state = tmp_path_factory.mktemp("snapshot-state")
    warm(index, state)
    return state / "indices" / index / "snapshot"


@pytest.fixture
def folder(published, tmp_path, monkeypatch):
    """A copy, as a replica would have it. Its watcher looks at it on every call."""
    monkeypatch.setattr(watcher, "_CHECK_SECONDS", 0)
    monkeypatch.setattr(watcher, "_RETRY_SECONDS", 0)
    return shutil.copytree(published, tmp_path / "snapshot", copy_function=shutil.copyfile)


def test_a_document_is_found_only_with_its_own_id_and_text(folder, index):
    snapshot = Snapshot.open(folder)
    for id, text in TEXTS.items():
        assert snapshot.name(snapshot.find(index, id, text)) == (index, id)
    assert snapshot.find(index, "sofa", TEXTS["tap"]) is None


def test_the_nearest_document_needs_no_shared_word(folder, index, embedder):
    snapshot = Snapshot.open(folder)
    [nearest] = snapshot.nearest(embedder.query("couch").vector, None, 1)
    assert snapshot.name(nearest) == (index, "sofa")


def test_a_long_page_is_as_close_as_its_best_passage(folder, index, embedder):
    snapshot, query = Snapshot.open(folder), embedder.query("what do penguins eat")
    entries = snapshot.entries([snapshot.find(index, id, TEXTS[id]) for id in ("tap", "manual")])
    whole, best = query.cosines(entries.vectors), entries.best_cosines(query)
    assert best[0] == whole[0]
    assert best[1] > whole[1] + 0.2


def test_an_index_of_one_document_has_a_snapshot(warm, make_index, tmp_path):
    warm(index := make_index({"only": {"text": "to be or not"}}), tmp_path)
    assert Snapshot.open(tmp_path / "indices" / index / "snapshot").size == 1


def test_a_snapshot_without_word_vectors_opens_with_zeros_for_them(folder):
    fitted = Snapshot.open(folder).corpus.word_vectors
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest["corpus"]["digests"]["word_vectors.npy"]
    (folder / manifest["corpus"]["name"] / "word_vectors.npy").unlink()
    (folder / "manifest.json").write_text(json.dumps(manifest))
    zeros = Snapshot.open(folder).corpus.word_vectors
    assert (zeros.shape, zeros.any(), fitted.any()) == (fitted.shape, False, True)


@pytest.mark.parametrize("damage", ["truncated", "flipped", "deleted"])
def test_damage_to_any_file_is_found_before_it_is_used(folder, embedder, damage, caplog):
    files = [path for path in folder.glob("*/*") if path.stat().st_size]
    for path in files:
        whole = path.read_bytes()
        path.unlink()
        if damage != "deleted":
            path.write_bytes(whole[:-1] + (bytes([whole[-1] ^ 1]) if damage == "flipped" else b""))
        assert Watcher(folder, embedder.identity, "english").latest(wait=True) is None
        path.write_bytes(whole)
    assert caplog.text.count("Run `qd warm` again") == len(files) > 10


def test_a_copy_is_taken_up_when_it_is_complete(folder, embedder):
    watching = Watcher(folder, embedder.identity, "english")
    [graph] = folder.glob("*/graph.usearch")
    aside = graph.rename(folder / "aside")
    assert watching.latest(wait=True) is None
    aside.rename(graph)
    assert watching.latest(wait=True).size == len(TEXTS)


def test_the_old_snapshot_serves_on_while_the_new_one_is_damaged(folder, embedder):
    watching = Watcher(folder, embedder.identity, "english")
    old = watching.latest(wait=True)
    (folder / "manifest.json").write_text('{"format": 99}')
    assert watching.latest(wait=True) is old is not None
    shutil.rmtree(folder)
    assert watching.latest(wait=True) is None


def test_another_embedders_snapshot_is_ignored(folder, embedder, caplog):
    assert Watcher(folder, embedder.identity + 1, "english").latest(wait=True) is None
    assert "another embedder" in caplog.text
