"""Writing a segment in two passes: what each document holds, and then what is fitted to all."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from qd_middleware.embedding.embedder import quantized
from qd_middleware.embedding.encoders import unit
from qd_middleware.indexing.corpus_fitting import fit_corpus, hubness, texts_of, tf_idf
from qd_middleware.indexing.passages import passages, title
from qd_middleware.indexing.scanning import Scanned
from qd_middleware.snapshot import segment
from qd_middleware.snapshot.corpus import Codes, Corpus
from qd_middleware.snapshot.graph import graph_vectors, new_graph
from qd_middleware.snapshot.segment import Records, document_key, record_type
from qd_middleware.text.language import Language
from qd_middleware.text.terms import content_codes

_BLOCK = 4_000
"""The records that are in memory at once."""


class SegmentWriter:
    def __init__(self, folder: Path, dimensions: int, language: Language) -> None:
        self.folder = folder
        self.documents = 0
        self._dimensions = dimensions
        self._language = language
        self._written = Counter[str]()
        self._indices: dict[str, int] = {}

    def add(self, documents: Sequence[Scanned], vectors: Mapping[str, bytes]) -> None:
        """`vectors` has each document's text and each of its passages."""
        records = np.zeros(len(documents), record_type(self._dimensions))
        words = [content_codes(each.text, self._language).astype("<u4") for each in documents]
        parts = [[vectors[p] for p in passages(each.heading, each.text)] for each in documents]
        records["words"] = self._append(segment.WORDS, [each.tobytes() for each in words], 4)
        records["passages"] = self._append(
            segment.PASSAGES, [b"".join(each) for each in parts], self._dimensions
        )
        records["id"] = self._append(segment.IDS, [each.id.encode() for each in documents], 1)
        records["index"] = [
            self._indices.setdefault(each.index_name, len(self._indices)) for each in documents
        ]
        records["heading"] = [
            len(content_codes(title(each.heading), self._language)) for each in documents
        ]
        records["vector"] = [np.frombuffer(vectors[each.text], np.int8) for each in documents]
        keys = np.array([document_key(each.id, each.text) for each in documents], "<u8")
        self._append(segment.KEYS, [keys.tobytes()], keys.itemsize)
        self._append(segment.RECORDS, [records.tobytes()], records.itemsize)
        self.documents += len(documents)

    def fitted_corpus(self) -> Corpus:
        return fit_corpus(self._blocks(), self.documents, self._written[segment.WORDS])

    def finish(
        self, corpus: Corpus, threads: int, advance: Callable[[int], object] = lambda count: None
    ) -> None:
        """Only the graph is held in memory whole."""
        graph = new_graph(self._dimensions)
        with (self.folder / segment.RECORDS).open("r+b") as file:
            for records, words in self._blocks():
                vectors = unit(records["vector"].astype(np.float32))
                topics = unit(tf_idf(corpus, texts_of(records, words)) @ corpus.topics)
                records["topics"], records["hubness"] = quantized(topics), hubness(corpus, vectors)
                file.write(records.tobytes())
                rows = len(graph) + np.arange(len(records))
                graph.add(rows, graph_vectors(vectors, topics), threads=threads)
                advance(len(records))
        graph.save(self.folder / segment.GRAPH)
        keys = np.fromfile(self.folder / segment.KEYS, "<u8")
        np.sort(keys).tofile(self.folder / segment.KEYS)
        np.argsort(keys).astype("<i8").tofile(self.folder / segment.KEY_ROWS)
        (self.folder / segment.INDICES).write_bytes(msgspec.json.encode([*self._indices]))

    def _append(self, name: str, pieces: Sequence[bytes], item_bytes: int) -> list[tuple[int, int]]:
        """Returns where each piece starts and ends, in items."""
        with (self.folder / name).open("ab") as file:
            file.writelines(pieces)
        spans = []
        for piece in pieces:
            start = self._written[name]
            self._written[name] += len(piece) // item_bytes
            spans.append((start, self._written[name]))
        return spans

    def _blocks(self) -> Iterator[tuple[Records, Codes]]:
        with (
            (self.folder / segment.RECORDS).open("rb") as records_file,
            (self.folder / segment.WORDS).open("rb") as words_file,
        ):
            while len(records := np.fromfile(records_file, record_type(self._dimensions), _BLOCK)):
                count = records["words"][-1, 1] - records["words"][0, 0]
                yield records, np.fromfile(words_file, "<u4", count)
