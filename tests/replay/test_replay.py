"""Replaying, on a real engine."""

import csv
import json
import time

import pytest

from benchmarks.serving import serving
from qd_middleware.config.settings import Settings
from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.collection import load_collection
from qd_middleware.http.messages import Reply
from qd_middleware.http.offline import search_request
from qd_middleware.http.upstream import Upstream
from qd_middleware.replay.aggregation import aggregate_clicks
from qd_middleware.replay.ingest import LogSelection
from qd_middleware.replay.outcome import Outcome, Page
from qd_middleware.replay.run import Outputs, replay_logs
from qd_middleware.replay.sender import SendOptions
from qd_middleware.util.errors import ClusterUnreachable, QdError

QUERIES = ["earthqauke"] * 3 + ["sourdough starter", "trouble falling asleep at night", "zzzzqq"]


def match(text):
    return {"query": {"match": {"text": text}}}


def decided(index, body):
    return json.dumps({"qd_log": 1, "index": index, "body": json.dumps(body)})


@pytest.fixture
def replay(upstream, sample_index, sample_state, tmp_path):
    settings = Settings(state=str(sample_state), upstream=UpstreamSettings((upstream,)))

    async def replay(lines, index=sample_index, only=None, options=None, restart=False, **outputs):
        (log := tmp_path / "log").write_text("\n".join(lines))
        selection, options = LogSelection([log], index, only), options or SendOptions()
        return await replay_logs(settings, selection, options, Outputs(**outputs), restart=restart)

    return replay


@pytest.fixture
def wire(monkeypatch):
    """Every request sent. One whose body holds `wire.break_at` meets `wire.fault` instead."""

    class Wire(list):
        break_at = fault = None

    sent, send = Wire(), Upstream.send

    async def spy(self, request):
        if sent.break_at and sent.break_at in request.body:
            if sent.fault:
                return sent.fault
            raise ClusterUnreachable("gone")
        sent.append(request)
        return await send(self, request)

    monkeypatch.setattr(Upstream, "send", spy)
    return sent


async def test_repeats_count_but_are_sent_once(replay, wire):
    report = await replay(QUERIES)
    assert (report.queries, report.distinct, report.skipped) == (6, 4, 0)
    assert sum(report.routes.values()) == 6
    original = [each for each in wire if json.loads(each.body or "{}").get("_source") is False]
    assert (
        sum(json.loads(each.body)["query"] == match("earthqauke")["query"] for each in original)
        == 1
    )


async def test_zero_hit_queries_are_counted_before_and_after(replay):
    empty = (await replay(QUERIES)).zero_hits
    assert (empty.before, empty.after) == (4, 1)
    assert [(each.text, each.count) for each in empty.commonest] == [
        ("earthqauke", 3),
        ("zzzzqq", 1),
    ]
    assert empty.commonest[0].query == "earthquake"


async def test_the_load_is_what_the_cluster_was_sent(replay, wire, sample_index):
    report = await replay([decided(sample_index, match(text)) for text in set(QUERIES)], index=None)
    assert report.load.searches_per_query == len(wire) / 4


async def test_a_logged_write_is_never_sent(replay, wire, sample_index):
    start = '192.0.2.7 - - [04/May/2026:10:15:02 +0000] "'
    requests = [f"DELETE /{sample_index}", f"GET /{sample_index}/_search?q=tea&scroll=1m"]
    lines = [f'{start}{request} HTTP/1.1" 200 1 "-" "-"' for request in requests]
    report = await replay([*lines, decided("_scripts", match("a"))], index=None)
    assert (report.queries, report.skipped) == (1, 2)
    paths = {each.target.partition("?")[0] for each in wire}
    assert paths == {f"/{sample_index}/_search"}
    assert not any("scroll" in each.target for each in wire)


async def test_a_refused_search_is_counted_with_its_line(replay, sample_index):
    lines = [decided(sample_index, body) for body in (match("tea"), {"query": {"nonsense": {}}})]
    report = await replay(lines)
    assert report.failed == 1
    assert "nonsense" in report.failures[0].cause
    assert report.failures[0].places[0].endswith("log:2")


async def test_only_chooses_by_the_logged_index(replay):
    lines = [decided(name, match("tea")) for name in ("docs-1", "docs-2", "users")]
    assert (await replay(lines, only="docs-*")).queries == 2
    assert "--only" in (await replay(lines)).notices[0]


@pytest.mark.parametrize(
    ("lines", "index", "message"),
    [
        (["tea"], None, "Give --index"),
        (["tea"], "qd-test-absent", "no index"),
        ([decided("qd-test-absent", match("tea"))], None, "every search failed"),
        ([""], None, "no searches found"),
    ],
)
async def test_nothing_to_report_is_an_error(replay, lines, index, message):
    with pytest.raises(QdError, match=message):
        await replay(lines, index=index)


async def test_refused_credentials_stop_the_run(replay, wire):
    wire.break_at, wire.fault = b"earthqauke", Reply(401)
    with pytest.raises(QdError, match="credentials"):
        await replay(QUERIES, options=SendOptions(concurrency=1))
    assert not any(b"sourdough" in each.body for each in wire)


@pytest.mark.parametrize("restart", [False, True])
async def test_a_broken_run_resumes(replay, wire, sample_state, restart):
    wire.break_at = b"asleep"
    with pytest.raises(ClusterUnreachable):
        await replay(QUERIES, options=SendOptions(concurrency=1))
    wire.break_at = None
    wire.clear()
    report = await replay(QUERIES, restart=restart)
    assert (report.answered, report.zero_hits.before) == (6, 4)
    assert any(b"earthqauke" in each.body for each in wire) == restart
    assert not list(sample_state.glob("replay-v1/*"))


async def test_the_rate_is_a_ceiling(replay):
    started = time.monotonic()
    await replay(
        [f"tea {number}" for number in range(11)], options=SendOptions(concurrency=8, rate=10)
    )
    assert time.monotonic() - started >= 1


async def test_clicks_join_their_searches(replay):
    query = {"query_id": "q", "user_query": "volcanno"}
    click = {"action_name": "click", "event_attributes": {"object": {"object_id": "earth-4"}}}
    records = [click | {"query_id": "q"}, query, click | {"query_id": "unknown"}]
    clicks = (await replay(map(json.dumps, records))).clicks
    assert (clicks.total, clicks.gained, clicks.unmatched) == (2, 1, 1)


def test_clicks_are_scored_by_reciprocal_rank():
    outcome = Outcome(before=Page(9, ["a", "b", "c"]), after=Page(9, ["b", "a", "d"]))
    clicks = aggregate_clicks((id, outcome) for id in "bbc")
    assert (clicks.up, clicks.down, clicks.lost) == (2, 1, 1)
    assert clicks.reciprocal_rank_before == pytest.approx((1 / 2 + 1 / 2 + 1 / 3) / 3)
    assert clicks.reciprocal_rank_after == pytest.approx(2 / 3)


@pytest.mark.parametrize(("after", "movement"), [("abc", 0), ("bac", 1 / 3), ("xyz", 1), ("", 1)])
def test_movement_is_one_minus_the_average_overlap(after, movement):
    outcome = Outcome(before=Page(3, list("abc")), after=Page(3, list(after)))
    assert outcome.movement == pytest.approx(movement)


async def test_every_search_that_was_left_alone_has_a_reason(replay):
    report = await replay([*QUERIES, "coffee", "solar panels"])
    assert sum(report.reasons.values()) == report.answered - report.rescued > 1


async def test_the_export_comes_back_as_judgments(replay, tmp_path):
    await replay([*QUERIES, "=tea, green"], to_judge=(export := tmp_path / "judge.csv"))
    header, *rows = csv.reader(export.read_text().splitlines())
    assert header == ["query", "docid", "rating", "title"]
    assert rows[0][0] == "earthqauke"
    assert "earthquake" in rows[0][3].lower()
    with export.open("w") as file:
        csv.writer(file).writerows([header, *([q, id, "1", title] for q, id, _, title in rows)])
    collection = load_collection(None, qrels=export)
    assert "earth-1" in collection.qrels["earthqauke"]


async def test_an_output_cannot_overwrite_the_log(replay, tmp_path):
    with pytest.raises(QdError, match="is the log itself"):
        await replay(QUERIES, csv=tmp_path / "log")


async def test_the_proxy_s_own_log_replays(replay, upstream, sample_index, tmp_path):
    log = tmp_path / "decisions.jsonl"
    with serving(upstream, "--index", sample_index, config=f'live.log = "{log}"') as proxy:
        async with Upstream(UpstreamSettings((proxy.url,))) as client:
            await client.send(search_request(sample_index, match("earthqauke")))
    report = await replay(log.read_text().splitlines(), index=None)
    assert [each.text for each in report.zero_hits.commonest] == ["earthqauke"]


def test_the_command_keeps_queries_as_text(qd, upstream, sample_index, sample_state, tmp_path):
    lines = "<script>qqq</script>\n=qqq(1)\n[bold]qqq\x1b[2J\n"
    options = ("--index", sample_index, "--upstream", upstream, "--state", sample_state)
    outputs = ("--html", tmp_path / "r.html", "--csv", tmp_path / "r.csv")
    result = qd("replay", "/dev/stdin", *options, *outputs, input=lines, check=True)
    assert "[bold]qqq" in result.stdout and "\x1b" not in result.stdout
    html = (tmp_path / "r.html").read_text()
    assert "&lt;script&gt;qqq" in html and "<script>qqq" not in html
    assert "\n'=qqq(1)," in (tmp_path / "r.csv").read_text()
