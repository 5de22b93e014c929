"""Each predictor against a value worked out by hand, or from the documents without the engine."""

import math
from collections import Counter

import numpy as np
import pytest

from qd_middleware.config.settings import EmbedderSettings, Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.embedding.embedder import Query
from qd_middleware.embedding.scale import CosineScale
from qd_middleware.http.offline import search_request
from qd_middleware.pipeline.factory import open_offline
from qd_middleware.predictors.catalogue import PAPER_2019, PREDICTORS
from qd_middleware.predictors.evidence import Embeddings, Evidence, Statistics
from qd_middleware.text.languages import ENGLISH
from qd_middleware.text.terms import Terms

DOCS = {
    "1": "solar panel roof",
    "2": "solar solar farm",
    "3": "panel door oak",
    **{f"w{n}": "wind farm coast" for n in range(4)},
    **{f"r{n}": "roof tile clay" for n in range(5)},
}


def query(vector):
    """Under the default model, whose cosines define the scale."""
    return Query(np.array(vector, np.float32), dict, CosineScale(0.01, 0.56))


def value(name, text="solar panel cost estimate", scores=(8, 6, 4, 2), **known):
    evidence = Evidence(text, ENGLISH, np.array(scores, float))
    vars(evidence).update(known)
    return PREDICTORS[name](evidence)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("nqc", math.sqrt(5) / 5),
        ("top_variation", math.sqrt(5) / 5),
        ("top_spread", math.sqrt(5) / 2),
        ("top_score", 8 / 2),
        ("top_per_word", 8 / 4),
        ("page_filled", 4 / 10),
        ("sigma_max", math.sqrt(5)),
        ("n_sigma", math.sqrt(8 / 3) / 2),
        ("smv", sum(s * abs(math.log(s / 5)) for s in (8, 6, 4, 2)) / 4 / 5),
        ("query_length", 4),
    ],
)
def test_score_predictors(name, expected):
    assert value(name) == pytest.approx(expected)


def test_wig_is_the_top_fives_lead_over_the_root_of_the_length():
    assert value("wig", scores=[9, 8, 7, 6, 5, 1, 1, 1, 1, 1]) == pytest.approx((7 - 4) / 2)


def test_sigma_max_takes_the_best_cut():
    assert value("sigma_max", scores=[10, 2, 2, 2, 2]) == pytest.approx(4)


def test_synset_counts_synonyms_not_senses():
    # WordNet: {sofa, couch, lounge} is the one sense of "sofa"; "zzxq" has none.
    assert value("synset_max", "sofa zzxq") == 2
    assert value("synset_mean", "sofa zzxq") == 1


def test_collection_frequency_predictors_use_the_poisson_estimate():
    known = {"text": "solar panel", "statistics": Statistics(100, np.array([10.0, 50.0]))}
    per_document = [-math.log(0.9), -math.log(0.5)]
    ictf = sum(math.log2(100 / rate) for rate in per_document) / 2
    scq = [
        (1 + math.log(100 * per_document[0])) * math.log(11),
        (1 + math.log(100 * per_document[1])) * math.log(3),
    ]
    assert value("ictf", **known) == pytest.approx(ictf)
    assert value("scs", **known) == pytest.approx(ictf - 1)
    assert value("scq_mean", **known) == pytest.approx(sum(scq) / 2)
    idfs = math.log(1 + 90.5 / 10.5) + math.log(2)
    assert value("top_over_idf", **known) == pytest.approx(8 / idfs)


def test_scq_max_counts_a_words_repeats_in_the_pool():
    terms = Terms("solar", ["solar solar solar solar", "solar solar wind"], ENGLISH)
    for frequency, occurrences in ((2, 6), (4, 6 + 2 * 1.5)):
        known = {"terms": terms, "statistics": Statistics(100, np.array([float(frequency)]))}
        scq = (1 + math.log(occurrences)) * math.log(1 + 100 / frequency)
        assert value("scq_max", "solar", [2, 1], **known) == pytest.approx(scq)


def test_coverage_matches_words_by_stem():
    terms = Terms("solar panels", ["a solar panel", "solar farm"], ENGLISH)
    assert value("coverage", "solar panels", [2, 1], terms=terms) == (1 + 1 / 2) / 2


def test_uef_is_nqc_where_feedback_agrees_and_its_negative_where_not():
    terms = Terms("solar", ["solar solar solar", "solar wind wave"], ENGLISH)
    assert abs(value("uef", "solar", [3, 1], terms=terms)) == pytest.approx(1 / 2)


def test_autocorrelation_is_high_when_like_documents_score_alike():
    terms = Terms("x", ["red apple", "red apple", "blue sea", "blue sea"], ENGLISH)
    assert value("autocorrelation", "x", [4, 4, 1, 1], terms=terms) == pytest.approx(1)
    assert value("autocorrelation", "x", [4, 1, 4, 1], terms=terms) == pytest.approx(-1)


def test_embedding_predictors():
    cosines = np.array([0.8, 0.6, 0.0, 0.0, 0.0, 0.0], np.float32)
    documents = np.stack([cosines, np.sqrt(1 - cosines**2)], axis=1)
    known = {
        "scores": [5, 4, 1, 1, 1, 1],
        "embeddings": Embeddings(query([1, 0]), documents, np.ones(6, bool)),
    }
    assert value("first_similarity", **known) == pytest.approx(0.8)
    assert value("top_similarity", **known) == pytest.approx(1.4 / 5)
    assert value("semantic_lead", **known) == pytest.approx(1.4 / 5 - 1.4 / 6)
    assert value("agreement", **known) == pytest.approx(1)
    ideal = sum(1 / math.log2(rank + 1) for rank in range(1, 7)) / 6
    assert value("semantic_rank", **known) == pytest.approx(ideal)


def test_coherence_is_one_when_the_top_five_are_alike():
    documents = np.array([[1, 0]] * 5 + [[0, 1]] * 5, np.float32)
    meaning = Embeddings(query(documents[0]), documents, np.ones(10, bool))
    assert value("coherence", scores=range(10, 0, -1), embeddings=meaning) == pytest.approx(1)


def test_first_words_counts_inflections_and_not_near_misses():
    shown = "Studying solar panels: the coast"
    assert value("first_words", "solar studies cost estimate", first_hit=shown) == 2 / 4


def test_scaled_scores_take_out_the_largest_idf():
    assert value("scaled_per_word", index_size=500) == pytest.approx(8 / 4 / math.log(1001))


def test_a_predictor_without_its_evidence_is_nan():
    assert math.isnan(value("agreement"))
    assert math.isnan(value("nqc", scores=[]))


@pytest.fixture(scope="module")
def three_shards(make_index):
    documents = {id: {"text": text} for id, text in DOCS.items()}
    return make_index(documents, settings={"number_of_shards": 3})


async def predicted(upstream, index, text, names, query=None):
    settings = Settings(upstream=UpstreamSettings((upstream,)), embedder=EmbedderSettings("none"))
    request = search_request(index, {"query": query or {"match": {"text": text}}})
    async with open_offline(settings.naming(index)) as pipeline:
        return await pipeline.predict(request, names)


async def test_idf_is_exact_across_shards(upstream, three_shards):
    values = await predicted(upstream, three_shards, "solar roof", PAPER_2019)
    assert values["idf_max"] == pytest.approx(math.log(12 / 2))
    assert values["idf_mean"] == pytest.approx((math.log(12 / 2) + math.log(12 / 6)) / 2)


async def test_idf_counts_only_what_the_callers_filter_shows(upstream, three_shards):
    query = {"bool": {"must": {"match": {"text": "roof"}}, "must_not": {"ids": {"values": ["1"]}}}}
    values = await predicted(upstream, three_shards, "", ["idf_max"], query)
    assert values["idf_max"] == pytest.approx(math.log(11 / 5))


async def test_clarity_across_shards(upstream, cluster, three_shards):
    hits = cluster.search(index=three_shards, body={"query": {"match": {"text": "solar"}}})
    scores = {hit["_id"]: hit["_score"] for hit in hits["hits"]["hits"]}
    model = Counter()
    for id, score in scores.items():
        for word in DOCS[id].split():
            model[word] += score / sum(scores.values()) / 3
    share = {word: sum(word in text.split() for text in DOCS.values()) / 12 for word in model}
    expected = sum(p * math.log2(p / (-math.log(1 - share[w]) / 100)) for w, p in model.items())
    values = await predicted(upstream, three_shards, "solar", ["clarity"])
    assert values["clarity"] == pytest.approx(expected)


async def test_qf_is_the_overlap_with_the_feedback_words_own_hits(upstream, make_index):
    # "lake" finds a and b. Their words, lake reed swan, rank a first and then c, not b.
    texts = {"a": "lake reed swan", "b": "lake", "c": "reed swan"}
    texts |= {f"x{n}": "other" for n in range(6)}
    index = make_index({id: {"text": text} for id, text in texts.items()})
    assert (await predicted(upstream, index, "lake", ["qf"]))["qf"] == 1 / 2


async def test_scores_are_in_bm25s_own_unit_on_any_engine(upstream, make_index):
    index = make_index({id: {"text": text} for id, text in DOCS.items()})
    boosted = {"match": {"text": {"query": "oak", "boost": 10}}}
    values = await predicted(upstream, index, "", ["top_score"], boosted)
    assert values["top_score"] == pytest.approx(math.log(1 + 11.5 / 1.5) / (1 + 1.2))
