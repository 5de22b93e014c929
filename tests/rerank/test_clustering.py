import numpy as np
import pytest

from qd_middleware.rerank.clustering import clusters


def similarities(*sizes, shared=0.0):
    """Of noisy vectors around one axis for each group, all leaning `shared` along a common one."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    vectors = np.eye(64)[groups] + np.random.default_rng(0).normal(0, 0.1, (len(groups), 64))
    vectors[:, -1] += shared
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors @ vectors.T


def test_groups_of_unequal_size_are_found():
    found = sorted(each.tolist() for each in clusters(similarities(60, 30, 10), most=4))
    assert found == [[*range(60)], [*range(60, 90)], [*range(90, 100)]]


def test_there_are_no_more_clusters_than_asked_for():
    assert len(clusters(similarities(20, 20, 20, 20, 20), most=3)) == 3


@pytest.mark.parametrize(
    "matrix",
    [
        similarities(100),
        similarities(50, 50, shared=2.0),
        similarities(2, 2),
        np.ones((20, 20)),
        np.zeros((20, 20)),
    ],
    ids=["one subject", "two aspects of one", "too few", "duplicates", "nothing in common"],
)
def test_what_has_no_clean_cut_stays_whole(matrix):
    assert len(clusters(matrix, most=4)) == 1
