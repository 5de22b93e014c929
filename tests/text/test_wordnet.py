import pytest

from qd_middleware.text import wordnet


@pytest.mark.parametrize(("word", "count"), [("bank", 18), ("Osteoporosis", 1), ("xqzt", 0)])
def test_senses_span_every_part_of_speech(word, count):
    assert wordnet.senses(word) == count


def test_an_inflected_word_has_only_the_senses_that_take_its_ending():
    assert wordnet.senses("banking") == 2 + 8  # The noun "banking" and the verb "bank".


@pytest.mark.parametrize(
    "word", ["kitten", "batteries", "geese", "ran", "stopped", "biggest", "the", "Child’s"]
)
def test_inflected_irregular_and_function_words_are_words(word):
    assert wordnet.is_word(word)


@pytest.mark.parametrize(
    "word", ["conditoner", "kitchened", "batterys", "useing", "stoped", "", "\t"]
)
def test_misspellings_are_not_words(word):
    assert not wordnet.is_word(word)


def test_synonyms_leave_out_the_word_itself():
    assert {"automobile", "cable car"} <= set(wordnet.synonyms("cars"))
    assert "car" not in wordnet.synonyms("cars")


def test_the_commonest_sense_comes_first():
    assert "automobile" in wordnet.synonyms_by_sense("car")[0]


def test_the_vocabulary_holds_dictionary_forms():
    assert "goose" in wordnet.vocabulary()
    assert "geese" not in wordnet.vocabulary()
