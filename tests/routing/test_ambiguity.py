"""Under the default settings, on a warmed index."""

import pytest

from qd_middleware import Middleware
from qd_middleware.predictors.ambiguity import text_log_odds

SENSES = {
    "planet": (
        "Mercury, the planet Mercury",
        ["orbits the sun in 88 days", "has craters and no moon", "was mapped by a space probe"],
    ),
    "singer": (
        "Freddie Mercury",
        ["sang with the rock band Queen", "wrote hit songs", "gave a famous stadium concert"],
    ),
    "poison": (
        "Mercury poisoning",
        ["comes from eating fish", "harms the kidneys and nerves", "is found by a blood test"],
    ),
    "boat": (
        "Mercury outboard motors",
        ["need a new propeller", "are sold with a fuel tank", "push a fishing boat at speed"],
    ),
    "team": (
        "Phoenix Mercury",
        ["won the basketball final", "hired a new head coach", "sell tickets for the season"],
    ),
    "insurer": (
        "Mercury Insurance",
        ["quotes for home cover", "settles claims quickly", "raised its annual premiums"],
    ),
}


@pytest.fixture(scope="module")
def searching(qd, upstream, make_index, tmp_path_factory):
    documents = {
        f"{sense}-{n}": {"title": title, "text": f"It {fact}.", "kind": sense}
        for sense, (title, facts) in SENSES.items()
        for n, fact in enumerate(facts)
    }
    mentions = {
        f"mention-{id}": {
            "title": each["text"],
            "text": f"{each['text']} {each['text']} {each['text']} Warranty. Warranty. Warranty.",
            "kind": "mention",
        }
        for id, each in documents.items()
    }
    documents |= mentions
    index, state = make_index(documents), tmp_path_factory.mktemp("senses")
    qd("warm", "--index", index, "--upstream", upstream, "--state", state, check=True)
    with Middleware(upstream, index, state=state) as middleware:

        def search(text, mode=None, **rest):
            query = {"multi_match": {"query": text, "fields": ["title", "text"]}}
            result = middleware.search({"query": {"bool": {"must": query, **rest}}}, mode=mode)
            return result.decision, [
                hit["_source"]["kind"] for hit in result.response["hits"]["hits"]
            ]

        yield search


def test_an_ambiguous_query_gets_its_senses_in_place_of_feedback(searching):
    decision, kinds = searching("mercury")
    assert (decision.ambiguity > 0.5, decision.route) == (True, ("disambiguation",))
    assert set(searching("mercury", "off")[1]) < set(SENSES)
    assert set(kinds) == set(SENSES)


def test_passing_mentions_in_unrelated_documents_are_no_senses(searching):
    decision, kinds = searching("warranty")
    assert (set(kinds), decision.ambiguity) == ({"mention"}, 0)
    assert "disambiguation" not in decision.route


def test_a_context_word_puts_its_sense_first(searching):
    decision, kinds = searching("mercury basketball")
    assert (kinds[0], "disambiguation" in decision.route) == ("team", False)


def test_a_filter_that_leaves_one_sense_leaves_no_ambiguity(searching):
    decision, _ = searching("mercury", filter={"term": {"kind": "planet"}})
    assert not decision.ambiguity


def test_the_callers_boost_holds(searching):
    boost = {"constant_score": {"filter": {"term": {"kind": "boat"}}, "boost": 100}}
    decision, kinds = searching("mercury", should=boost)
    assert (decision.route, kinds[:3]) == (("disambiguation",), ["boat"] * 3)


def test_observing_reports_the_ambiguity(searching):
    assert searching("mercury", "observe")[0].ambiguity > 0.5


def test_a_short_polysemous_query_is_likelier_to_be_ambiguous():
    assert text_log_odds(["bank"]) > text_log_odds(["aspirin"]) > text_log_odds(["bank", "loan"])
