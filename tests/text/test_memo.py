"""What is remembered about words stays within its bytes, however long the words are."""

import tracemalloc

import pytest

from qd_middleware.text import memo, wordnet
from qd_middleware.text.fields import field_values
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.terms import content_codes


def test_a_result_is_worked_out_once():
    asked = []
    doubled = memo.remembered(lambda word: asked.append(word) or word * 2)
    assert ([doubled("a"), doubled("a")], asked) == (["aa", "aa"], ["a"])


@pytest.mark.parametrize(
    "read",
    [
        ENGLISH.stem,
        ENGLISH.dictionary.is_word,
        ENGLISH.dictionary.zipf,
        wordnet.base_forms,
        lambda word: content_codes(word, ENGLISH),
        lambda word: [*field_values({word: "text"}, ["title"])],
    ],
)
def test_long_words_do_not_add_up(read, monkeypatch):
    monkeypatch.setattr(memo, "MOST_BYTES", 2**18)
    read("a0")  # It loads the tables.
    tracemalloc.start()
    try:
        for n in range(1_000):
            read(f"{'a' * 4_000}{n}")
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 2**19
