"""Rows that are copies of one another, as against rows that coincide by chance.

A copy in a fold's training rows gives away the answer for its twin, so copies must stay together. Rows that merely
coincide, as in a table of counts, are separate cases. What tells them apart is that chance also makes near misses.
"""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

_FEWEST_DISTINCT = 10
# Columns depend on one another, so chance may make this many times the coincidences that we expect of it.
_MARGIN, _UNLIKELY = 10, 1e-3
# A row this many times as frequent as the average one is a common state, such as an idle account's zeros.
_COMMON = 10
# Copies may differ in one column, such as a batch or a time stamp, if they agree in this many.
_FEWEST_AGREEING = 4


def find_copies(columns: Iterable[Any], counts: np.ndarray | None = None) -> np.ndarray | None:
    """A code for each row that only its copies share, from 0 in order of appearance; None if there are no copies.

    `columns` are the response and then every column that the terms read, as arrays, Series or Categoricals. `counts`
    says how often each row occurs, and is judged as if the rows were written out.

    >>> x, y = np.random.default_rng(0).normal(size=(2, 20))
    >>> find_copies([x.repeat(2), y.repeat(2)])[:6]
    array([0, 0, 1, 1, 2, 2])
    >>> find_copies([x > 0, y > 0]) is None
    True
    """
    coded: list[np.ndarray] = []
    unique = 0
    for column in columns:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        if len(values) == len(codes) and (counts is None or counts.max() == 1):
            unique += 1
            if unique > 1 or not coded:
                return None
        elif len(values) > 1:
            coded.append(codes.astype(np.uint32))
    if len(coded) < (_FEWEST_AGREEING if unique else 1):
        return None
    copies = _copies(coded, counts)
    if copies is None and not unique and len(coded) > _FEWEST_AGREEING and (stamp := _stamp(coded)):
        return _copies(coded[:stamp] + coded[stamp + 1 :], counts)
    return copies


def repeats_are_copies(columns: Iterable[Any], counts: np.ndarray | None) -> bool:
    """Whether a table of counts holds copies of cases, and not separate cases that coincide. A sample shows that."""
    return counts is not None and find_copies(columns, counts) is not None


def _stamp(coded: list[np.ndarray]) -> int | None:
    """The place of the only column that tells apart the rows which share a value of the finest one."""
    finest = max(coded, key=np.max)
    first = first_rows(finest.astype(np.intp))[finest]
    differing = list(islice((place for place, codes in enumerate(coded) if (codes != codes[first]).any()), 2))
    return differing[0] if len(differing) == 1 else None


def _copies(coded: list[np.ndarray], counts: np.ndarray | None) -> np.ndarray | None:
    keys = sum(_hashed(codes, place) for place, codes in enumerate(coded))
    pattern, distinct = pd.factorize(keys)
    sizes = np.bincount(pattern, counts)
    copied = (sizes > 1) & (sizes <= _COMMON * sizes.mean())
    if len(distinct) < _FEWEST_DISTINCT or not copied.any():
        return None
    first = first_rows(pattern)
    expected = _coincidences([codes[first] for codes in coded], distinct)
    if special.pdtrc(copied.sum() - 1, _MARGIN * expected) > _UNLIKELY:
        return None
    return pd.factorize(np.where(copied[pattern], first[pattern], np.arange(len(pattern))))[0]


def kept_together(copies: np.ndarray | None, clusters: np.ndarray | None) -> np.ndarray | None:
    """Codes of the rows that must share a fold: clusters, joined where a copy links them, or else the copies."""
    if copies is None or clusters is None:
        return copies if clusters is None else clusters
    from scipy.sparse import coo_array, csgraph

    count = int(clusters.max()) + 1
    links = coo_array((np.ones(len(copies)), (clusters, clusters[first_rows(copies)[copies]])), (count, count))
    left, joined = csgraph.connected_components(links, directed=False)
    # Copies that are strewn over all clusters would leave nothing to split.
    return joined[clusters] if left >= min(count / 2, _FEWEST_DISTINCT) and left > 1 else clusters


def first_rows(codes: np.ndarray) -> np.ndarray:
    """The first row with each code, for codes in order of appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _hashed(codes: np.ndarray, place: int) -> np.ndarray:
    """Sums of these are equal only for equal rows, and a column can be taken out of the sum again."""
    return pd.util.hash_array(codes.astype(np.uint64) + np.uint64((place + 1) << 32))


def _coincidences(coded: list[np.ndarray], keys: np.ndarray) -> float:
    """How many pairs of these distinct rows chance would have made equal.

    It is the most of: what independent columns give, and what the pairs that differ in just one column imply.
    """
    pairs = len(keys) * (len(keys) - 1) / 2
    agree = np.array([(_equal_pairs(codes) + 1) / (pairs + 2) for codes in coded])
    near = np.array([_equal_pairs(pd.factorize(keys - _hashed(codes, place))[0]) for place, codes in enumerate(coded)])
    return float(max(pairs * agree.prod(), (near * agree / (1 - agree)).max()))


def _equal_pairs(codes: np.ndarray) -> float:
    sizes = np.bincount(codes).astype(float)
    return float(sizes @ (sizes - 1) / 2)
