"""Building an index's snapshot, and bringing one up to date."""

from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from itertools import islice

import msgspec
from msgspec.structs import replace

from qd_middleware.indexing.passages import passages
from qd_middleware.indexing.publishing import Publisher
from qd_middleware.indexing.scanning import Scanned, Scanner
from qd_middleware.indexing.segment_writer import SegmentWriter
from qd_middleware.indexing.vectorizing import Vectorizer
from qd_middleware.snapshot.manifest import Manifest
from qd_middleware.snapshot.snapshot import Snapshot
from qd_middleware.text.language import Language
from qd_middleware.util.progress import counting

_BATCH = 256
_MOST_SEGMENTS = 8
"""Each costs a rescue one more graph search. Past this, the changes are written as one."""
_REFIT_SHARE, _MOST_CHANGES = 0.2, 50_000
"""Once this much has changed, the whole snapshot is built again. Workers list the changed ids."""


class Tally(msgspec.Struct):
    documents: int = 0
    embedded: int = 0
    cached: int = 0
    """The documents whose text already had a vector."""
    empty: int = 0
    passages: int = 0
    """How many passages of long documents were embedded."""


async def embedded(
    documents: Iterable[Scanned],
    vectorizer: Vectorizer,
    tally: Tally,
    advance: Callable[[int], object] = lambda count: None,
) -> AsyncIterator[tuple[list[Scanned], dict[str, bytes]]]:
    """Batches of the documents that have text, with the vectors of their texts and passages."""
    remaining = iter(documents)
    while batch := list(islice(remaining, _BATCH)):
        kept = [each for each in batch if each.text]
        texts = [[each.text, *passages(each.heading, each.text)] for each in kept]
        vectors, made = await vectorizer.vectors([text for each in texts for text in each])
        cached = sum(each.text not in made for each in kept)
        tally.documents += len(batch)
        tally.embedded += len(kept) - cached
        tally.cached += cached
        tally.passages += len(made - {each.text for each in kept})
        tally.empty += len(batch) - len(kept)
        advance(len(batch))
        if kept:
            yield kept, vectors


@dataclass(frozen=True)
class Builder:
    scanner: Scanner
    vectorizer: Vectorizer
    publisher: Publisher
    language: Language
    threads: int

    async def build(self) -> Tally:
        """Read every document, fit the corpus to them, and publish the result."""
        checkpoint, tally = self.scanner.checkpoint(), Tally()
        with counting("Embedding", self.scanner.count()) as advance:
            writer = await self._written(self.scanner.everything(), tally, advance)
        if not writer.documents:
            return tally
        with counting("Indexing", writer.documents) as advance:
            corpus, folder = writer.fitted_corpus(), self.publisher.draft()
            corpus.save(folder)
            writer.finish(corpus, self.threads, advance)
        self.publisher.publish(
            Manifest(
                1,
                self.vectorizer.embedder.identity,
                self.language.name,
                tuple(self.scanner.fields),
                tally.documents,
                self.publisher.seal(folder),
                (self.publisher.seal(writer.folder),),
                checkpoint,
                checkpoint,
            )
        )
        return tally

    async def update(self, snapshot: Snapshot | None) -> Tally:
        """Add what was written since the snapshot, or build a new one if that is too much."""
        if snapshot is None or not self._made_alike(snapshot.manifest):
            return await self.build()
        manifest, checkpoint = snapshot.manifest, self.scanner.checkpoint()
        sample = self.scanner.unchanged_sample(manifest.checkpoint, checkpoint)
        changed = snapshot.size - len(snapshot.segments[0].records)
        drift = max(changed, abs(self.scanner.count() - manifest.documents))
        if (
            # Most of these are unknown if the index was deleted and made again.
            2 * len([*_unknown(sample, snapshot)]) > len(sample)
            or not manifest.checkpoint.keys() & checkpoint.keys()
            or drift > min(_REFIT_SHARE * manifest.documents, _MOST_CHANGES)
        ):
            return await self.build()
        if checkpoint == manifest.checkpoint:
            return Tally()

        if len(manifest.segments) >= _MOST_SEGMENTS:
            since, segments = manifest.first_checkpoint, manifest.segments[:1]
            manifest = replace(manifest, segments=segments, checkpoint=since)
            snapshot = Snapshot(manifest, snapshot.corpus, snapshot.segments[:1])
        changes, tally = self.scanner.changes(manifest.checkpoint, checkpoint), Tally()
        writer = await self._written(_unknown(changes, snapshot), tally)
        if writer.documents:
            writer.finish(snapshot.corpus, self.threads)
            segments = (*manifest.segments, self.publisher.seal(writer.folder))
            manifest = replace(manifest, segments=segments)
        self.publisher.publish(replace(manifest, checkpoint=checkpoint))
        return tally

    def _made_alike(self, manifest: Manifest) -> bool:
        wanted = self.vectorizer.embedder.identity, self.language.name, tuple(self.scanner.fields)
        return (manifest.embedder, manifest.language, manifest.fields) == wanted

    async def _written(
        self,
        documents: Iterable[Scanned],
        tally: Tally,
        advance: Callable[[int], object] = lambda count: None,
    ) -> SegmentWriter:
        dimensions = self.vectorizer.embedder.dimensions
        writer = SegmentWriter(self.publisher.draft(), dimensions, self.language)
        async for batch, vectors in embedded(documents, self.vectorizer, tally, advance):
            writer.add(batch, vectors)
        return writer


def _unknown(documents: Iterable[Scanned], snapshot: Snapshot) -> Iterable[Scanned]:
    """A write that leaves the text as it was, such as a new price, changes nothing here."""
    return (d for d in documents if d.text and not snapshot.find(d.index_name, d.id, d.text))
