"""The cheapest pairing of rows with columns, as of tracks with plots."""

from typing import Any

import numpy as np

from sarjit.lowering.api import declare


def _owners(cost: Any) -> Any:
    """The row of each column of a wide matrix, or -1. Rows join by their shortest paths.

    A cost less the prices of its row and its column is never negative, and is 0 for a pair.
    """
    n, m = cost.shape
    row_prices, prices = np.zeros(n), np.zeros(m)
    owners, before = np.full(m, -1), np.empty(m, np.int64)
    for new in range(n):
        lengths, is_open = np.full(m, np.inf), np.ones(m, bool)
        row, column, reached = new, -1, 0.0
        while row >= 0:
            through = cost[row] - prices + (reached - row_prices[row])
            before[:] = np.where(is_open & (through < lengths), column, before)
            lengths[:] = np.where(is_open & (through < lengths), through, lengths)
            candidates = np.where(is_open, lengths, np.inf)
            reached = float(candidates.min())
            if reached == np.inf:
                raise ValueError("cost matrix is infeasible")
            # Among equal costs, a free column ends the search at once.
            column = int(np.argmax((candidates == reached) * (1 + (owners < 0))))
            is_open[column], row = False, int(owners[column])
        row_prices[new] = reached
        for j in range(m):
            if not is_open[j] and owners[j] >= 0:
                prices[j] -= reached - lengths[j]
                row_prices[owners[j]] += reached - lengths[j]
        while column >= 0:
            owners[column] = owners[before[column]] if before[column] >= 0 else new
            column = int(before[column])
    return owners


@declare("scipy.optimize.linear_sum_assignment", composed=True, set_up_first=True)
def linear_sum_assignment(cost_matrix: Any, maximize: Any = False) -> Any:
    """Of several pairings that cost the same, it may give another than SciPy."""
    cost = np.asarray(cost_matrix).astype(float, casting="safe") * (-1 if maximize else 1)
    if cost.ndim != 2 or not np.all(cost > -np.inf):
        raise ValueError("the costs must be a matrix, with no NaN and no infinite gain")
    is_tall = cost.shape[0] > cost.shape[1]
    owners = _owners(cost.T.copy() if is_tall else cost)
    # A stable sort lists the paired columns last, by their rows or else in order.
    paired = np.argsort(np.minimum(owners, 0 if is_tall else len(owners)), stable=True)
    paired = paired[len(owners) - min(cost.shape) :]
    return (paired, owners[paired]) if is_tall else (owners[paired], paired)
