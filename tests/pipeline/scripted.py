"""A pipeline with no engine: scripted replies, a fixed pool, and strategies that do as told."""

import json
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import numpy as np

from qd_middleware import Proposal, Stage
from qd_middleware.candidates.source import Document, Pool
from qd_middleware.config.settings import EmbedderSettings, IndexSettings, Settings
from qd_middleware.http.messages import Reply, Request
from qd_middleware.pipeline.factory import open_pipeline
from qd_middleware.strategies import registry

EASY = [40.0, *np.linspace(8, 4, 11).tolist()]
HARD = np.linspace(1.1, 1, 12).tolist()
PROSE = "is one of the things that a town may put on the roof of a school in spring"


@dataclass
class Script:
    """Both the transport and the candidate source."""

    scores: list
    statuses: list = field(default_factory=list)
    """For the next rewritten requests. After them, all succeed."""
    status: int = 200
    """For all other requests."""
    sent: list = field(default_factory=list)
    pools: int = 0
    words: str = "solar"

    async def send(self, request):
        body = json.loads(request.body)
        rewritten = b"boosting" in request.body or b"dis_max" in request.body
        if "_source" not in body and "track_total_hits" not in body:
            self.sent.append("rewritten" if rewritten else "original")
        status = self.statuses.pop(0) if rewritten and self.statuses else self.status
        hits = [{"_id": str(n), "_score": score} for n, score in enumerate(self.scores)]
        total = 0 if "ꙮ" in request.body.decode() else len(hits)
        reply = {"hits": {"total": {"value": total}, "hits": hits[: body.get("size", 10)]}}
        return Reply(
            status, (("X-OpenSearch-Version", "OpenSearch/3"),), json.dumps(reply).encode()
        )

    async def candidates(self, search, side, layout, settings):
        self.pools += 1
        side.budget.count_search()
        documents = [
            Document("docs", str(n), f"{self.words} {PROSE}") for n in range(len(self.scores))
        ]
        return Pool(documents, np.array(self.scores), len(documents), unique_ids=True)


class Reverse:
    """Raises `fault` if it is set, and counts its runs."""

    name, stage, fault, runs = "reverse", Stage.FINAL, None, 0

    async def propose(self, case):
        self.runs += 1
        if self.fault:
            raise self.fault
        return Proposal("Reversed.", ranking=-case.ranking)


class Respell:
    name, stage, fault = "respell", Stage.TEXT, None

    async def propose(self, case):
        if self.fault:
            raise self.fault
        return (
            Proposal("Respelled.", text="solar roof") if case.search.text == "solr roof" else None
        )


@asynccontextmanager
async def scripted(script, *plugins, **index):
    """Yields `search(text, offset, **headers)`, which returns the decision."""
    index = {"strategies": tuple(p.name for p in plugins), "deadline_ms": 60_000} | index
    settings = Settings(embedder=EmbedderSettings("none"), index={"docs": IndexSettings(**index)})
    before = dict(registry._registered)
    for plugin in plugins:
        registry.register_strategy(plugin)
    try:
        async with open_pipeline(settings, script, private=True, candidates=script) as pipeline:

            async def search(text="solar roof", offset=0, mode=None, **headers):
                body = json.dumps({"query": {"match": {"text": text}}, "from": offset}).encode()
                pairs = (("Content-Type", "application/json"), *headers.items())
                answer = await pipeline.answer(Request("POST", "/docs/_search", pairs, body), mode)
                return answer.decisions[0]

            yield search
    finally:
        registry._registered.clear()
        registry._registered.update(before)
