"""The proxy's activity in Prometheus's format."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from qd_middleware.proxy.activity import DIFFICULTY_BUCKETS, LATENCY_BUCKETS, Snapshot

_COUNTERS = {
    "requests": ("Requests answered.", ("kind", "status")),
    "searches": ("Searches inspected.", ("index", "arm", "class", "route")),
    "results": (
        "Searches inspected, by whether they had hits as typed and through the proxy.",
        ("index", "arm", "before", "after"),
    ),
    "reasons": ("Searches on which the proxy abstained or fell back.", ("index", "reason")),
    "cluster_searches": ("Searches that the cluster ran for those inspected.", ("index",)),
    "remembered": ("Searches that followed an earlier decision.", ("index",)),
    "dropped": ("Shadow decisions and log lines given up.", ("what",)),
}
_HISTOGRAMS = {
    "added_seconds": (
        "Time that the proxy added to a search.",
        ("index", "rescued"),
        LATENCY_BUCKETS,
    ),
    "difficulty": ("Predicted difficulty, from 0 (easiest) to 1.", ("index",), DIFFICULTY_BUCKETS),
}


def exposition(snapshot: Snapshot) -> bytes:
    return generate_latest(_Families(snapshot))


class _Families(Collector):
    def __init__(self, snapshot: Snapshot) -> None:
        self._counts: defaultdict[str, dict[tuple[str, ...], float]] = defaultdict(dict)
        for (name, *labels), count in snapshot.counts:
            self._counts[str(name)][tuple(map(str, labels))] = count

    def collect(self) -> Iterator[Metric]:
        for name, (description, labels) in _COUNTERS.items():
            counter = CounterMetricFamily(f"qd_{name}", description, labels=labels)
            for values, count in sorted(self._counts[name].items()):
                counter.add_metric(values, count)
            yield counter
        for name, (description, labels, bounds) in _HISTOGRAMS.items():
            histogram = HistogramMetricFamily(f"qd_{name}", description, labels=labels)
            counts, edges = self._counts[name], [*map(str, bounds), "+Inf"]
            for values in sorted({key[:-1] for key in counts}):
                totals = accumulate(counts.get((*values, str(n)), 0) for n in range(len(edges)))
                buckets = list(zip(edges, totals, strict=True))
                histogram.add_metric(values, buckets, counts[*values, "sum"])
            yield histogram
