"""The noisy channel's choices, on counts given by hand."""

import pytest

from qd_middleware.dsl.syntax import Word
from qd_middleware.strategies.corrections import Guess, Suspect, _Sample, _shortlist
from qd_middleware.text.languages import ENGLISH


def suspect(text, typed, context=()):
    start = text.lower().index(typed)
    return Suspect.of(text, Word(typed, start, start + len(typed)), context, ENGLISH)


def guess(typed, meant, **counts):
    return Guess(meant, ENGLISH.dictionary.typo_cost(typed, meant), in_context=0, **counts)


def test_a_suspects_neighbours_are_the_nearest_content_words_that_documents_hold():
    found = suspect("sleeping in a bagg for the wintr", "bagg", context=["sleeping"])
    assert (found.before, found.after) == ("sleeping", None)


def test_a_small_typo_of_a_common_word_beats_the_word_as_typed():
    keep = suspect("bateries", "bateries").keep_score(1000)
    assert guess("bateries", "batteries", documents=30).correction_score(1000, ENGLISH) > keep
    assert guess("bateries", "bakeries", documents=1).correction_score(1000, ENGLISH) < keep


def test_standing_beside_a_neighbour_decides_between_equal_guesses():
    sheep, steep = (
        guess("sneep", "sheep", documents=5, paired=3),
        guess("sneep", "steep", documents=5),
    )
    assert sheep.correction_score(100, ENGLISH) > steep.correction_score(100, ENGLISH)


def test_a_capital_and_the_dictionary_each_speak_for_the_word_as_typed():
    plain = suspect("kitan", "kitan").keep_score(100)
    assert (
        suspect("Kitan", "kitan").keep_score(100)
        > plain
        < suspect("kitty", "kitty").keep_score(100)
    )


@pytest.mark.parametrize(
    ("typed", "meant", "paired", "allowed"),
    [
        ("real", "reel", 2, True),
        ("real", "reel", 0, False),
        ("unsweetend", "sweetend", 9, False),
    ],
)
def test_what_a_word_may_become(typed, meant, paired, allowed):
    assert suspect(typed, typed).allows(guess(typed, meant, paired=paired), ENGLISH) is allowed


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("laserprinter", "laser printer"), ("norvick", "norvik"), ("akrilic", "acrylic")],
)
def test_guesses_come_from_a_missing_space_the_hits_and_the_dictionary(typed, meant):
    hits = _Sample(["Norvik laser printer"])
    assert _shortlist(typed, sorted(hits.counts), hits, ENGLISH)[0].text == meant
