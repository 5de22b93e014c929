"""Loading a collection's documents into an index."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice

import msgspec
import tenacity
from elasticsearch import ApiError, BadRequestError, Elasticsearch, TransportError, helpers

from qd_middleware.config.upstream import UpstreamSettings
from qd_middleware.datasets.documents import Document
from qd_middleware.http.offline import BUSY, client, refusal
from qd_middleware.text.words import word_set
from qd_middleware.util.errors import ClusterUnreachable, QdError
from qd_middleware.util.json_types import Json

LANGUAGES = word_set("""
    arabic armenian basque bengali brazilian bulgarian catalan cjk czech danish dutch english
    estonian finnish french galician german greek hindi hungarian indonesian irish italian latvian
    lithuanian norwegian persian portuguese romanian russian sorani spanish standard swedish thai
    turkish
""")
"""The analyzers that both engines have built in."""

_BATCH = 1000
_ATTEMPTS = 7


class Indexed(msgspec.Struct, frozen=True):
    index: str
    documents: int
    repeated: int
    """How many documents replaced an earlier one with the same id."""


def mappings(language: str = "english") -> Json:
    field = {"type": "text", "analyzer": language}
    return {"properties": {"title": field, "text": field}}


def index_documents(
    upstream: UpstreamSettings,
    index: str,
    documents: Iterable[Document],
    *,
    overwrite: bool = False,
    shards: int = 1,
    language: str = "english",
    advance: Callable[[int], object] = lambda count: None,
) -> Indexed:
    """Create the index and fill it. If that fails, no half-filled index is left behind."""
    # These characters would make a deletion reach other indices.
    if not index or re.search(r"[*?,:<]|^[-_+.]", index):
        raise QdError(f'"{index}" cannot name a new index. Give one plain name, with no pattern.')
    if language not in LANGUAGES:
        choices = ", ".join(sorted(LANGUAGES))
        raise QdError(f'The language "{language}" is unknown. Choose from {choices}.')
    try:
        with client(upstream) as cluster:
            if not cluster.indices.exists(index=index):
                return _create(cluster, index, iter(documents), shards, language, advance)
            if not overwrite:
                raise QdError(f'Index "{index}" exists. Add --overwrite to replace it.')
            with _spooled(documents) as spooled:
                cluster.indices.delete(index=index)
                return _create(cluster, index, spooled, shards, language, advance)
    except ApiError as error:
        raise refusal(error.status_code, error.body) from error
    except helpers.BulkIndexError as error:
        [item] = error.errors[0].values()
        raise QdError(f'Document "{item["_id"]}": {refusal(item["status"], item)}') from error
    except TransportError as error:
        cause = str(error).rpartition(": ")[2].rstrip(")")
        raise ClusterUnreachable(f"Cannot reach the cluster: {cause}. Check --upstream.") from error


@contextmanager
def _spooled(documents: Iterable[Document]) -> Iterator[Iterator[Document]]:
    """Copy the documents to a temporary file, so that bad input is found before any deletion."""
    with tempfile.TemporaryFile() as spool:
        spool.writelines(msgspec.json.encode(document) + b"\n" for document in documents)
        spool.seek(0)
        yield map(msgspec.json.Decoder(Document).decode, spool)


def _create(
    cluster: Elasticsearch,
    index: str,
    documents: Iterator[Document],
    shards: int,
    language: str,
    advance: Callable[[int], object],
) -> Indexed:
    batches = iter(lambda: list(islice(documents, _BATCH)), [])
    first = next(batches, [])
    settings = {"number_of_shards": shards, "number_of_replicas": 0}
    try:
        cluster.indices.create(index=index, mappings=mappings(language), settings=settings)
    except BadRequestError as error:
        # Elastic Serverless chooses shards and replicas itself (elasticsearch issue 137484).
        if "serverless mode" not in str(error.body):
            raise
        cluster.indices.create(index=index, mappings=mappings(language))
    sent = 0
    try:
        for batch in chain([first], batches):
            _send(cluster, index, batch)
            sent += len(batch)
            advance(len(batch))
        cluster.indices.refresh(index=index)
        stored = cluster.count(index=index)["count"]
    except BaseException:
        with suppress(ApiError, TransportError):
            cluster.indices.delete(index=index)
        raise
    return Indexed(index, stored, sent - stored)


def _worth_retrying(error: BaseException) -> bool:
    if isinstance(error, helpers.BulkIndexError):
        return all(item["index"]["status"] in BUSY for item in error.errors)
    return isinstance(error, TransportError) or (
        isinstance(error, ApiError) and error.status_code in BUSY
    )


@tenacity.retry(
    retry=tenacity.retry_if_exception(_worth_retrying),
    wait=tenacity.wait_random_exponential(0.25, min=0.25),
    stop=tenacity.stop_after_attempt(_ATTEMPTS),
    reraise=True,
)
def _send(cluster: Elasticsearch, index: str, batch: list[Document]) -> None:
    """Index one batch. Retrying is safe, since every document has an explicit id."""
    actions = ({"_id": document.id, "_source": document.source()} for document in batch)
    helpers.bulk(cluster, actions, index=index, chunk_size=_BATCH, max_chunk_bytes=10_000_000)
