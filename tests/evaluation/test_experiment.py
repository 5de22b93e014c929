"""`qd eval` and `evaluate`, on a real engine."""

import csv
import json
from statistics import fmean

import ir_measures
import pytest

from qd_middleware.cluster.template import Template
from qd_middleware.config.settings import EmbedderSettings, Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.collection import Collection, load_collection
from qd_middleware.evaluation.experiment import evaluate
from qd_middleware.evaluation.report_page import report_page
from qd_middleware.evaluation.systems import System, parse_system
from qd_middleware.util.errors import QdError

SHOP = {
    "1": {"name": "desk lamp", "about": "warm light", "sku": "A-1"},
    "2": {"name": "light bulb", "about": "fits a desk lamp", "sku": "B-2"},
}


@pytest.fixture(scope="module")
def evaluated(qd, upstream, sample, sample_index, sample_state, tmp_path_factory):
    """The command's JSON, and the folder of its files."""
    out = tmp_path_factory.mktemp("eval")
    result = qd(
        *("eval", sample, "--index", sample_index, "--upstream", upstream, "--state", sample_state),
        *("--system", "semantic", "--json", "--runs", out, "--csv", out / "scores.csv"),
        check=True,
    )
    return json.loads(result.stdout), out


@pytest.fixture(scope="module")
def shop(make_index):
    return make_index(SHOP)


@pytest.fixture
def settings(upstream):
    return Settings(upstream=UpstreamSettings(urls=(upstream,)), embedder=EmbedderSettings("none"))


def judged(qrels, text="desk lamp"):
    return Collection("shop", dict.fromkeys(qrels, text), qrels)


def test_the_baseline_is_the_clusters_own_ranking(evaluated, cluster, sample, sample_index):
    collection = load_collection(sample)
    precisions = []
    for topic, text in collection.topics.items():
        reply = cluster.search(index=sample_index, body={"query": {"match": {"text": text}}})
        grades = [collection.qrels[topic].get(hit["_id"], 0) for hit in reply["hits"]["hits"]]
        precisions.append(sum(grade > 0 for grade in grades) / 10)
    assert evaluated[0]["systems"]["baseline"]["P@10"] == pytest.approx(fmean(precisions))


def test_routing_beats_the_baseline_on_the_sample(evaluated):
    systems = evaluated[0]["systems"]
    assert list(systems) == ["baseline", "routed", "semantic"]
    assert systems["routed"]["nDCG@10"] > systems["baseline"]["nDCG@10"]


@pytest.mark.parametrize("system", ["baseline", "routed"])
def test_the_run_files_score_the_same_elsewhere(evaluated, system):
    report, out = evaluated
    qrels = ir_measures.read_trec_qrels(str(out / "scored.qrels"))
    run = ir_measures.read_trec_run(str(out / f"{system}.run"))
    [theirs] = ir_measures.calc_aggregate([ir_measures.nDCG @ 10], qrels, run).values()
    assert report["systems"][system]["nDCG@10"] == pytest.approx(theirs)


def test_the_csv_holds_every_querys_score(evaluated):
    report, out = evaluated
    with (out / "scores.csv").open() as file:
        scores = [float(row["RR@10"]) for row in csv.DictReader(file) if row["system"] == "routed"]
    assert len(scores) == report["queries"]
    assert fmean(scores) == pytest.approx(report["systems"]["routed"]["RR@10"])


def test_the_router_scores_between_its_references(evaluated):
    report = evaluated[0]
    score = {rule: each["score"] for rule, each in report["routing"].items()}
    assert score["never"] == pytest.approx(report["systems"]["baseline"]["nDCG@10"])
    assert score["routed"] == pytest.approx(report["systems"]["routed"]["nDCG@10"])
    assert score["never"] < score["random"] <= score["always"] <= score["oracle"]


def test_the_classes_add_up_to_the_whole(evaluated):
    report = evaluated[0]
    groups = [group for group in report["by_class"] if group["system"] == "routed"]
    total = sum(group["queries"] * group["score"] for group in groups)
    assert total / report["queries"] == pytest.approx(report["systems"]["routed"]["nDCG@10"])


def test_a_regression_fails_the_job(qd, upstream, shop, tmp_path):
    (tmp_path / "qrels.csv").write_text("query,docid,rating\ndesk lamp,1,1\n")
    (tmp_path / "qd.toml").write_text('embedder.model = "none"')
    (tmp_path / "new.json").write_text('{"query": {"match": {"about": "{{query}}"}}}')
    result = qd(
        *("eval", "--qrels", "qrels.csv", "--index", shop, "--upstream", upstream),
        *("--config", "qd.toml", "--system", "new:template=new.json,mode=off"),
        *("--fail-on-regression", "--tolerance", 0.5),
        cwd=tmp_path,
    )
    assert result.returncode == 3
    assert "below the baseline on nDCG@10: new by 1.0000" in result.stderr
    assert "-100.0%" in result.stdout


async def test_no_hits_counts_as_zero(settings, shop):
    collection = Collection("shop", {"a": "warm", "b": "xq"}, {"a": {"1": 1}, "b": {"1": 1}})
    report = await evaluate(settings, collection, shop)
    assert report.systems["baseline"]["nDCG@10"] == 1 / 2
    assert report.behaviour["baseline"].zero_hits == 1
    assert report.regressions() == []


async def test_unjudged_results_are_counted(settings, shop):
    report = await evaluate(settings, judged({"q": {"1": 1}}), shop)
    assert report.behaviour["baseline"].unjudged == 1 / 2


async def test_an_id_in_two_indices_is_one_document(settings, shop, make_index):
    report = await evaluate(settings, judged({"q": {"1": 1}}), f"{shop},{make_index(SHOP)}")
    assert sorted(report.runs["baseline"]["q"]) == ["1", "2"]


async def test_ids_may_come_from_a_field(settings, shop):
    report = await evaluate(settings, judged({"q": {"B-2": 1}}, "bulb"), shop, id_field="sku")
    assert report.systems["baseline"]["nDCG@10"] == 1


async def test_ids_that_the_index_lacks_are_refused(settings, shop):
    with pytest.raises(QdError, match=r'qrels have "B-2", and the index has "1", "2".*--id-field'):
        await evaluate(settings, judged({"q": {"B-2": 1}}), shop)


async def test_some_missing_documents_get_a_notice(settings, shop):
    report = await evaluate(settings, judged({"q": {"1": 1, "gone": 1}}), shop)
    assert any("1 of the 2 relevant" in each and '"gone"' in each for each in report.notices)


async def test_ids_that_match_only_by_chance_get_a_notice(settings, shop):
    report = await evaluate(settings, judged({"q": {"1": 1}}, "bulb"), shop)
    assert any("100% of the top results of baseline" in each for each in report.notices)


async def test_a_template_on_a_missing_field_is_refused(settings, shop):
    with pytest.raises(QdError, match="No query found anything"):
        await evaluate(settings, judged({"q": {"1": 1}}), shop, template=Template.on_fields("nme"))


async def test_a_search_that_the_cluster_refuses_names_its_topic(settings, shop):
    template = Template({"query": {"mach": {"name": "{{query}}"}}})
    with pytest.raises(QdError, match=r'Topic "q", system baseline: .*400.*mach'):
        await evaluate(settings, judged({"q": {"1": 1}}), shop, template=template)


async def test_an_unknown_mode_is_refused(settings, shop):
    with pytest.raises(QdError, match=r'"semantc" is unknown.*semantic'):
        await evaluate(settings, judged({"q": {"1": 1}}), shop, systems=[System("x", "semantc")])


async def test_each_topic_of_a_rank_eval_body_runs_its_own_request(settings, shop):
    requests = {"q": {"query": {"match": {"about": "lamp"}}}}
    collection = Collection("shop", {"q": "lamp"}, {"q": {"2": 1}}, requests)
    assert (await evaluate(settings, collection, shop)).runs["baseline"] == {"q": ["2"]}


async def test_an_earlier_run_can_be_the_baseline(settings, shop, tmp_path):
    (tmp_path / "old.run").write_text("q Q0 2 1 9 old\nq Q0 1 2 8 old\n")
    old = parse_system(f"baseline:run={tmp_path / 'old.run'}", settings)
    report = await evaluate(
        settings, judged({"q": {"1": 1}}, "warm"), shop, systems=[old], measures=["RR"]
    )
    assert report.comparison("routed", "RR").difference == 1 / 2
    assert b"+100.0%" in report_page(report)


async def test_a_system_follows_its_own_configuration(settings, shop, tmp_path):
    config = tmp_path / "b.toml"
    config.write_text(f'embedder.model = "none"\n[index.{shop}]\nmode = "off"')
    other = parse_system(f"b:config={config}", settings)
    report = await evaluate(settings, judged({"q": {"1": 1}}), shop, systems=[other])
    assert report.behaviour["b"].reasons == {"off": 1}
    assert "off" not in report.behaviour["routed"].reasons


@pytest.mark.parametrize("text", ["a:colour=red", "a:mode", "../a:mode=off", "a:run=x,mode=off"])
def test_a_wrong_system_is_refused(text):
    with pytest.raises(QdError):
        parse_system(text, Settings())


async def test_a_snippet_sets_the_heading_apart(settings, shop):
    report = await evaluate(settings, judged({"q": {"1": 1}}), shop, snippets=True)
    assert report.snippets["2"] == "light bulb · fits a desk lamp"
