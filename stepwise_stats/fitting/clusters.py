"""Whole clusters as stacks of small matrices, and Bell and McCaffrey's adjustment of each (CR2).

A cluster's whitened columns z (k, m) give its block H = z'z of the hat matrix, and u (d, m) is how far its residuals
move some contrasts. Where responses have equal variances, CR2 puts u (I - H)^(-1/2) in place of u. With
variances 1 / w, R's clubSandwich takes another root, u (T (I - H) T)^(-1/2) T with T = diag(1 / w). That is

    u + (2 / pi) integral over t > 0 of  u w f H f (I - H f)^(-1) dt,     f = diag(1 / (1 + t² w²))

and a dozen nodes give the integral. So no (m, m) matrix is formed: where leverage is low, either root is a short
series in H, and elsewhere it comes from (k, k) matrices.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from stepwise_stats.fitting import linalg
from stepwise_stats.fitting.data import ALL, ModelData

ALONE = 1e-8
"""A leverage this near to 1 belongs to something that no other row or cluster bears on."""
PIECE_ROWS = 4096
_LOW_LEVERAGE, _MOST_TERMS, _FEW_COLUMNS = 0.5, 40, 24
_ERROR, _LEAST_VARIANCE = 1e-7, 1e-5


class Piece(NamedTuple):
    """Some clusters of like size, one after another, each padded to the same number of rows."""

    data: ModelData
    real: np.ndarray
    """False on the padding: (clusters, m)."""


def pieces(data: ModelData, least_squares: bool) -> list[Piece]:
    """Kept for as long as the data is."""
    condense = least_squares and data.weights is None and data.responses is None and data.own is None
    condense &= data.exposure.is_empty
    return data.kept(f"pieces {condense}", lambda: [_condensed(own) if condense else own for own in _cut(data)])


def _cut(data: ModelData) -> Iterator[Piece]:
    assert data.clusters is not None
    order, sizes = np.argsort(data.clusters, kind="stable"), np.bincount(data.clusters)
    starts, waiting = np.cumsum(sizes) - sizes, np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    while len(waiting):
        longest = sizes[waiting[0]]
        own = waiting[: max(1, PIECE_ROWS // longest)]
        own = own[np.cumsum(longest - 1.3 * sizes[own]) < 100]
        real = np.arange(longest) < sizes[own, None]
        yield Piece(data.take(order[starts[own, None] + np.arange(longest) * real].ravel()), real)
        waiting = waiting[len(own) :]


def _condensed(piece: Piece) -> Piece:
    """Least squares sees only a cluster's cross-products, which a few rows can carry."""
    data, real = piece
    if real.shape[1] <= 2 * data.width:
        return piece
    rows = linalg.upper_factor((data.columns(ALL).reshape(-1, *real.shape) * real).transpose(1, 2, 0))
    matrix = np.asfortranarray(rows.reshape(-1, data.width + 1))
    return Piece(ModelData(matrix, data.shift), np.ones(rows.shape[:2], bool))


def adjusted(
    z: np.ndarray, u: np.ndarray, extends: bool, weights: np.ndarray | None, corrects: bool
) -> tuple[np.ndarray, np.ndarray]:
    """CR2's `u`, or `u` itself unless it `corrects`; and the share of each test that a cluster alone identifies.

    `z` is (clusters, k, m), `u` (clusters, tests, d, m) and `weights` (clusters, m), at most 1. The shares are
    (clusters, tests). If `u` `extends` the model, each test's hat matrix is z'z + u'u.
    """
    count, tests, depth, rows = u.shape
    leverage = np.einsum("qkm,qkm->q", z, z) + (np.einsum("qtdm,qtdm->qt", u, u).max(axis=1) if extends else 0)
    high = leverage > (_LOW_LEVERAGE if corrects else 1 - ALONE)
    if corrects and not high.any():
        return _by_series(z, u, extends, weights), np.zeros((count, tests))
    result, alone = u.copy(), np.zeros((count, tests))
    if corrects and not high.all():
        result[~high] = _by_series(z[~high], u[~high], extends, None if weights is None else weights[~high])
    if high.any():
        whole, own = _fewest_rows(z[high])[:, None], u[high]
        if extends:
            whole = np.concatenate([whole.repeat(tests, axis=1), own], axis=2)
        else:
            own = own.reshape(len(own), 1, -1, rows)
        own, shares = _by_factoring(whole, own, weights[high] if corrects and weights is not None else None)
        alone[high] = shares.reshape(-1, tests, depth).sum(axis=2)
        if corrects:
            result[high] = own.reshape(-1, tests, depth, rows)
    return result, alone


def _by_series(z: np.ndarray, u: np.ndarray, extends: bool, weights: np.ndarray | None) -> np.ndarray:
    count, tests, depth, rows = u.shape
    term, total = u, u.copy()
    if weights is not None:
        shares, damping = _nodes(weights, 1 - _LOW_LEVERAGE)
        damping = damping[:, None]
        term = (u * weights[:, None, None]).reshape(count, -1, 1, rows) * damping
    for power in range(1, _MOST_TERMS):
        before = term.reshape(count, tests, -1, rows)
        term = (linalg.products(term.reshape(count, -1, rows), z) @ z).reshape(before.shape)
        if extends:
            along = linalg.products(before, u)
            term += along * u if depth == 1 else along @ u
        if weights is None:
            term *= 1 - 0.5 / power
            added = term
        else:
            term = term.reshape(count, tests * depth, -1, rows)
            term *= damping
            added = (shares @ term).reshape(u.shape)
        total += added
        if not np.vdot(added, added) > _ERROR**2:
            break
    return total


def _fewest_rows(z: np.ndarray) -> np.ndarray:
    """Something with the same z'z. The columns of fixed effects are many, but within a cluster they are all alike."""
    if min(z.shape[1:]) <= _FEW_COLUMNS:
        return z
    left, each = z.copy(), np.arange(len(z))
    basis: list[np.ndarray] = []
    for _ in range(min(z.shape[1:]) // 2):
        lengths = linalg.dots(left, left)
        if basis and lengths.max() < 1e-20:
            axes = np.linalg.qr(np.stack(basis, axis=2))[0].swapaxes(1, 2)
            return linalg.upper_factor(linalg.products(z, axes)) @ axes
        longest = lengths.max(axis=1, keepdims=True)
        basis.append(left[each, lengths.argmax(axis=1)] * np.where(longest < 1e-20, 0, (longest + 1e-300) ** -0.5))
        left -= (left @ basis[-1][:, :, None]) * basis[-1][:, None]
    return z


def _by_factoring(z: np.ndarray, u: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """`z` is (clusters, models, k, m) and `u` (clusters, models, contrasts, m)."""
    if z.shape[3] < z.shape[2]:
        z = linalg.upper_factor(z)
    leverages, directions = np.linalg.eigh(linalg.products(z, z))
    along, alone = linalg.products(u, z) @ directions, leverages > 1 - ALONE
    shares = (along**2 * alone[:, :, None]).sum(axis=3)
    # The residuals have no part in a direction of leverage 1, so any finite factor serves there.
    room = np.where(alone, 1, 1 - leverages)
    if weights is None:
        return u + linalg.products(along / (room + np.sqrt(room))[:, :, None], directions) @ z, shares
    total, (node_shares, damping) = u.copy(), _nodes(weights, room.min())
    for share, own in zip(node_shares, damping.transpose(1, 0, 2), strict=True):
        damped = z * own[:, None, None]
        system = np.eye(z.shape[2]) - linalg.products(damped, z)
        solved = linalg.solve(system, linalg.products(damped, u * weights[:, None, None]))
        total += share * solved.swapaxes(2, 3) @ damped
    if alone.any():
        total -= linalg.products(linalg.products(total, z) @ directions * alone[:, :, None], directions) @ z
    return total, shares


def relative_weights(variances: np.ndarray, present: np.ndarray) -> np.ndarray:
    """w (clusters, m) as shares of each cluster's largest, since the root does not depend on their scale."""
    largest = np.maximum((variances * present).max(axis=1, keepdims=True), 1e-300)
    variances = np.where(present, np.maximum(variances / largest, _LEAST_VARIANCE), 1)
    return variances.min(axis=1, keepdims=True) / variances


def _nodes(weights: np.ndarray, least_room: float) -> tuple[np.ndarray, np.ndarray]:
    """The share (nodes,) of each node of the integral, and its f (clusters, nodes, m).

    They are Hale, Higham and Trefethen's (SIAM J. Numer. Anal. 46, 2008), for eigenvalues from `low` to `high`.
    """
    low, high = min(least_room, 0.5), weights.min() ** -2.0
    half = int(np.ceil(-np.log(_ERROR) * (np.log(high / low) + 3) / (4 * np.pi**2)))
    step = special.ellipkm1(low / high) / (2 * half)
    sn, cn, *_ = special.ellipj((np.arange(half) + 0.5) * step, 1 - low / high)
    squares = np.concatenate([low * (sn / cn) ** 2, high * (cn / sn) ** 2])
    shares = 2 / np.pi * step * np.sqrt((low + squares) * (1 + squares / high))
    damping = squares[:, None] * weights[:, None] ** 2
    damping += 1
    return shares, np.reciprocal(damping, out=damping)
