"""Each domain is split once, into a large part and a small one."""

import numpy as np

HALVES = ("first_half", "second_half")  # Of the small part, where a backbone trains on some of it.


def stratified_split(labels: np.ndarray, identities: np.ndarray, small: float, seed: int) -> np.ndarray:
    """A mask of the small part: that share of each class. Identical images stay on one side."""
    _, first, copy_of = np.unique(identities, return_index=True, return_inverse=True)
    # Shuffled from file order, not from the order of the hashes, so that the image size does not move the split.
    distinct = first.argsort()[np.random.default_rng(seed).permutation(len(first))]
    by_class = distinct[labels[first[distinct]].argsort(kind="stable")]
    # Stepping through the classes in turn carries each one's rounding over to the next.
    taken = np.floor(np.arange(len(first) + 1) * small + 0.5)
    in_small = np.zeros(len(first), bool)
    in_small[by_class] = np.diff(taken) > 0
    return in_small[copy_of]


def in_half(half: str, labels: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """A mask of one of the HALVES, from the small part's own labels and identities."""
    return stratified_split(labels, identities, 0.5, 0) == (half == HALVES[0])
