"""What a team might run in place of the proxy, on the same indices and queries."""

import json
import subprocess
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import xxhash

from benchmarks.bench import Bench
from qd_middleware.difficulty.profile import Profiles
from qd_middleware.embedding.embedder import Embedder
from qd_middleware.http.offline import client
from qd_middleware.snapshot.snapshot import Address, Snapshot
from qd_middleware.text.fields import document_text
from qd_middleware.text.languages import ENGLISH
from qd_middleware.util.files import write_atomically
from qd_middleware.util.json_types import Json

Run = dict[str, list[str]]


def min_max(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.min()) / np.ptp(scores) if np.ptp(scores) else np.ones(len(scores))


def reciprocal_rank(scores: np.ndarray) -> np.ndarray:
    return 1 / (61 + np.arange(len(scores)))


class Peers:
    def __init__(self, bench: Bench, index: str) -> None:
        self._bench, self._index = bench, index
        self._topics = bench.collections[index].topics
        self._client = client(bench.settings.upstream)

    def _search(self, query: Json, size: int = 10) -> list[Json]:
        found = self._client.search(index=self._index, query=query, size=size, source=False)
        return found["hits"]["hits"]

    def _run(self, query: Callable[[str, str], Json]) -> Run:
        topics = self._topics.items()
        return {t: [hit["_id"] for hit in self._search(query(t, text))] for t, text in topics}

    @cached_property
    def _first(self) -> dict[str, list[Json]]:
        return {t: self._search({"match": {"text": text}}, 100) for t, text in self._topics.items()}

    @cached_property
    def _texts(self) -> dict[str, str]:
        documents = self._bench.collections[self._index].documents()
        return {each.id: document_text(each.source(), ("title", "text")) for each in documents}

    def fuzziness(self) -> Run:
        """Longer queries would pass the clause limit, so they run as they are."""
        return self._run(
            lambda _, text: {
                "match": {"text": {"query": text, "fuzziness": "AUTO" if len(text) < 300 else 0}}
            }
        )

    def more_like_this(self) -> Run:
        def query(topic: str, text: str) -> Json:
            like = [text, *({"_id": hit["_id"]} for hit in self._first[topic][:5])]
            similar = {"fields": ["text"], "like": like, "include": True, "boost": 0.3}
            return {"bool": {"should": [{"match": {"text": text}}, {"more_like_this": similar}]}}

        return self._run(query)

    def rm3(self) -> Run:
        """Ten documents, ten terms, and half the weight on the original query."""

        def query(topic: str, text: str) -> Json:
            model, spelled = Counter[str](), {}
            for hit in self._first[topic][:10]:
                words = ENGLISH.content_words(self._texts[hit["_id"]])
                for word in words:
                    model[ENGLISH.stem(word)] += hit["_score"] / len(words)
                    spelled[ENGLISH.stem(word)] = word
            top = dict(model.most_common(10))
            weights = {spelled[term]: weight / sum(top.values()) for term, weight in top.items()}
            weights[text] = weights.get(text, 0) + 1 / len(ENGLISH.content_words(text))
            clauses = [{"match": {"text": {"query": q, "boost": w}}} for q, w in weights.items()]
            return {"bool": {"should": clauses}}

        return self._run(query)

    @cached_property
    def _nearest(self) -> dict[bool, dict[str, dict[str, float]]]:
        """Exact kNN on the proxy's own vectors: by whole documents, and by best passages."""
        settings = self._bench.settings
        snapshot = Snapshot.open(Profiles(settings).snapshot_folder(self._index))
        addresses = [Address(0, row) for row in range(snapshot.size)]
        entries, embedder = snapshot.entries(addresses), Embedder(settings.embedder)
        found: dict[bool, dict[str, dict[str, float]]] = {False: {}, True: {}}
        for topic, text in self._topics.items():
            query = embedder.query(text)
            for passages, cosines in enumerate(
                [query.cosines(entries.vectors), entries.best_cosines(query)]
            ):
                best = np.argsort(-cosines)[:100]
                found[bool(passages)][topic] = {
                    snapshot.name(addresses[n])[1]: cosines[n] for n in best
                }
        return found

    def hybrid(self, normalise: Callable[[np.ndarray], np.ndarray], passages: bool = False) -> Run:
        """The sum of the normalised scores in the top hundreds of BM25 and of exact kNN."""
        run = {}
        for topic, nearest in self._nearest[passages].items():
            lexical = {hit["_id"]: hit["_score"] for hit in self._first[topic]}
            fused = Counter[str]()
            for scores in filter(None, (lexical, nearest)):
                fused.update(
                    dict(zip(scores, normalise(np.array([*scores.values()])), strict=True))
                )
            run[topic] = [id for id, _ in fused.most_common(10)]
        return run

    def cross_encoder(self, python: str) -> Run:
        """Reranks the top 20. It takes minutes, so the scores are kept in the state folder."""
        tops = {topic: [hit["_id"] for hit in hits[:20]] for topic, hits in self._first.items()}
        pairs = json.dumps([[self._topics[t], self._texts[id]] for t in tops for id in tops[t]])
        kept = self._bench.state / "cross-encoder" / xxhash.xxh3_64_hexdigest(pairs.encode())
        if not kept.exists():
            script = Path(__file__).with_name("cross_encoder.py")
            write_atomically(kept, subprocess.check_output([python, script], input=pairs.encode()))
        scores = iter(json.loads(kept.read_bytes()))
        scored = {topic: [(-next(scores), id) for id in ids] for topic, ids in tops.items()}
        return {topic: [id for _, id in sorted(each)] for topic, each in scored.items()}
