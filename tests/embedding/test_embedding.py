import asyncio
import time

import pytest

from qd_middleware.cache.store import MemoryStore
from qd_middleware.config.settings import EmbedderSettings
from qd_middleware.embedding.embedder import Embedder, unpack
from qd_middleware.embedding.vectors import Vectors
from qd_middleware.text.fields import detect_fields, document_text
from qd_middleware.util.errors import QdError


@pytest.fixture(scope="module")
def embedder():
    return Embedder(EmbedderSettings(tokens=16))


def test_a_paraphrase_is_nearer_than_a_shared_word(embedder):
    texts = ["a physician for infants", "doctor who is a television series"]
    paraphrase, shared = (
        unpack([*map(embedder.document, texts)]) @ embedder.query("baby doctor").vector
    )
    assert paraphrase > shared


def test_key_words_outweigh_stop_words(embedder):
    importance = embedder.query("what are the effects of volcanoes").importance()
    assert max(importance, key=importance.get) == "volcanoes"


def test_the_end_of_a_long_document_is_embedded_too(embedder):
    opening = "The council met to discuss the annual budget for roads. " * 4
    long = embedder.document(opening + "Penguins hunt krill under the Antarctic ice. " * 6)
    with_end, without = (
        unpack([long, embedder.document(opening)]) @ embedder.query("penguins").vector
    )
    assert with_end > without + 0.2


def test_vectors_of_other_settings_have_other_keys(embedder):
    assert embedder.key("text") != Embedder(EmbedderSettings(tokens=32)).key("text")


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(QdError, match=r"the folder has no .*model\.onnx"):
        Embedder(EmbedderSettings(str(tmp_path)))


async def test_what_misses_the_deadline_is_embedded_afterwards(embedder):
    store = MemoryStore()
    vectors = Vectors(embedder, store)
    assert await vectors.documents(["first", "second"], time.monotonic() - 1) == [None, None]
    async with asyncio.timeout(60):
        while not all(await store.vectors([embedder.key("first"), embedder.key("second")])):
            await asyncio.sleep(0.02)
    assert await vectors.documents(["first"], time.monotonic() - 1) == [embedder.document("first")]
    await vectors.close()


def test_headings_and_prose_are_detected_and_codes_are_not():
    source = {
        "sku": "A-1",
        "url": "https://example.org/a/b/c",
        "added": "2024-01-01 10:00:00",
        "body": {"en": "A lamp for any desk."},
        "name": "Lamp",
        "vector": [0.1, 0.2],
    }
    assert detect_fields([source]) == ("name", "body.en")


def test_text_joins_lists_and_objects_without_markup_or_a_repeated_title():
    source = {"title": "Lamp", "text": "Lamp of <b>oak</b>", "parts": [{"en": "shade", "no": "x"}]}
    text = document_text(source, ["title", "text", "parts.en"])
    assert text.split() == ["Lamp", "of", "oak", "shade"]
