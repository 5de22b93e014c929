"""Fitting IDF, topics, whitening and word vectors to an index's documents, in bounded memory."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.utils.extmath import randomized_svd

from qd_middleware.embedding.embedder import quantized
from qd_middleware.embedding.encoders import Vector, unit
from qd_middleware.snapshot.corpus import TOPICS, Codes, Corpus
from qd_middleware.snapshot.segment import Records

_SAMPLE, _SAMPLE_WORDS = 50_000, 10_000_000
"""The most documents, and the most words, that topics, whitening and word vectors are fitted to."""
_TOPIC_WORDS = 50_000
_LANDMARKS, _NEAR_LANDMARKS = 2_000, 10
_WHITENING_POWER = 0.25
"""Full whitening is 0.5. Half of it keeps the main directions of meaning on top."""
_SHRINKAGE = 0.1
"""Of the mean variance, added to each direction's, so that noise is not amplified."""
_RIDGE, _RIDGE_STEPS = 3.0, 6
_RIDGE_DIMENSIONS = 64
"""How many dimensions of the word vectors are solved for at once, which bounds the memory."""


def fit_corpus(blocks: Iterable[tuple[Records, Codes]], documents: int, words: int) -> Corpus:
    """`blocks` gives all the records, some at a time, each time with their words."""
    step = max(1, -(-documents // _SAMPLE), -(-words // _SAMPLE_WORDS))
    vocabulary: Codes = np.zeros(1, np.uint32)
    frequencies: NDArray[np.number] = np.zeros(1)
    packed, texts = [], list[Codes]()
    for records, codes in blocks:
        rows = np.repeat(np.arange(len(records), dtype=np.uint64), _lengths(records))
        held = np.unique(rows << np.uint64(32) | codes).astype(np.uint32)
        vocabulary, places = np.unique(np.concatenate([vocabulary, held]), return_inverse=True)
        frequencies = np.bincount(places, np.concatenate([frequencies, np.ones(len(held))]))
        packed.append(records["vector"][::step].copy())
        texts += [each.copy() for each in texts_of(records, codes)[::step]]

    vectors = unit(np.concatenate(packed).astype(np.float32))
    commonest = np.argsort(-frequencies, kind="stable")[: min(_TOPIC_WORDS, len(vocabulary) - 1)]
    topic_rows = np.zeros(len(vocabulary), np.int32)
    topic_rows[commonest] = np.arange(len(commonest)) + 1
    idf = np.log1p((documents - frequencies + 0.5) / (frequencies + 0.5)).astype(np.float32)
    unfitted = np.zeros(0, np.float32)
    corpus = Corpus(
        vocabulary,
        idf,
        topic_rows,
        unfitted,
        vectors.mean(axis=0),
        _whitening(vectors),
        unfitted,
        np.array(max(words / documents, 1.0)),
        unfitted.astype(np.int8),
    )
    vectors, weights = corpus.whitened(vectors), tf_idf(corpus, texts)
    return replace(
        corpus,
        topics=_topics(weights),
        landmarks=vectors[:: -(-len(vectors) // _LANDMARKS)].copy(),
        word_vectors=quantized(_word_vectors(weights, vectors)),
    )


def texts_of(records: Records, codes: Codes) -> list[Codes]:
    """The words of each of some consecutive records."""
    return np.split(codes, _lengths(records).cumsum()[:-1])


def tf_idf(corpus: Corpus, texts: Sequence[Codes]) -> csr_array:
    """Unit TF-IDF rows, with a column for each row of `topics`."""
    places = corpus.places(np.concatenate(texts))
    rows = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    shape = len(texts), len(corpus.vocabulary)
    counts = csr_array((np.ones(len(places), np.float32), (rows, places)), shape).tocoo()
    weights = np.log1p(counts.data) * corpus.idf[counts.col]
    norms = np.sqrt(np.bincount(counts.row, weights**2, len(texts))).astype(np.float32)
    columns = corpus.topic_rows[counts.col]
    cells = weights / norms[counts.row] * (columns > 0), (counts.row, columns)
    return csr_array(cells, (len(texts), corpus.topic_rows.max() + 1))


def hubness(corpus: Corpus, vectors: Vector) -> Vector:
    """The mean cosine with the nearest landmarks, but for the first, which may be itself."""
    cosines = corpus.whitened(vectors) @ corpus.landmarks.T
    count = min(_NEAR_LANDMARKS + 1, len(corpus.landmarks))
    nearest = np.partition(cosines, -count, axis=1)[:, -count:]
    return np.asarray((nearest.sum(axis=1) - nearest.max(axis=1)) / max(count - 1, 1))


def _lengths(records: Records) -> NDArray[np.int64]:
    return np.asarray(records["words"][:, 1] - records["words"][:, 0])


def _topics(documents: csr_array) -> Vector:
    count = min(TOPICS, *documents.shape)
    topics = np.zeros((documents.shape[1], TOPICS), np.float32)
    topics[1:, :count] = randomized_svd(documents, count, n_iter=3, random_state=0)[2].T[1:]
    return topics


def _word_vectors(documents: csr_array, vectors: Vector) -> Vector:
    """Ridge regression of the documents' vectors on their words. No word has to be embedded."""
    words = documents.shape[1]
    diagonal = documents.power(2).sum(axis=0) + _RIDGE

    def product(flat: Vector) -> Vector:
        block = flat.reshape(words, -1)
        return np.ravel(documents.T @ (documents @ block) + _RIDGE * block)

    def preconditioned(flat: Vector) -> Vector:
        return np.ravel(flat.reshape(words, -1) / diagonal[:, None])

    solved = np.zeros((words, vectors.shape[1]), np.float32)
    for start in range(0, vectors.shape[1], _RIDGE_DIMENSIONS):
        columns = slice(start, start + _RIDGE_DIMENSIONS)
        target = np.ravel(documents.T @ vectors[:, columns])
        matrix, preconditioner = (
            LinearOperator((len(target), len(target)), each, dtype=np.float32)
            for each in (product, preconditioned)
        )
        found, _ = cg(matrix, target, maxiter=_RIDGE_STEPS, M=preconditioner)
        solved[:, columns] = found.reshape(words, -1)
    return solved


def _whitening(vectors: Vector) -> Vector:
    centred = vectors - vectors.mean(axis=0)
    variances, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    variances = np.maximum(variances, 0) + _SHRINKAGE * variances.mean() + 1e-9
    return np.asarray(directions * variances**-_WHITENING_POWER, np.float32)
