"""Cluster-robust errors, by one column of clusters or by several. The conventions are fixest's."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from scipy import linalg

from gramfit.arrays import Floats, Ints, Mask
from gramfit.errors import GramfitError, Notice, listed, quoted
from gramfit.runtime.jit import kernel
from gramfit.runtime.job import reserve
from gramfit.solver.factor import RESOLUTION
from gramfit.solver.outer_products import add_vectors, empty_sums, root_of
from gramfit.solver.solution import Solution
from gramfit.stats.inference import Covariance
from gramfit.stats.influence import Influence
from gramfit.stats.numbering import Partitions
from gramfit.table import Labels

# With fewer clusters, tests at 5% are known to reject far more often than that.
_FEW = 20
# Beyond this condition number, float64 cannot give the raw covariance's small eigenvalues.
_REPAIRABLE = 1e6
_REPAIRED = Notice(
    "covariance_repaired",
    "The multi-way covariance was not positive definite, so its negative eigenvalues were set to "
    "0, which narrows no error. It happens when a column has few clusters. Compare the errors of "
    "clustering by each column alone.",
)


class Clustered:
    """Gathers the sandwich (CR1) from each cluster's total of the scores.

    Several columns give the sum of their sandwiches, less those of each two together, and so on.
    With G clusters in the column that has fewest, the factor is G/(G-1) * (n-1)/(n-k), on G-1
    degrees of freedom. After a likelihood it is just G/(G-1), and the normal distribution stays.
    """

    def __init__(
        self, columns: Sequence[str], solution: Solution, terms: Sequence[str], squares: bool
    ) -> None:
        self._columns, self._solution, self._terms = columns, solution, terms
        self._least_squares = squares
        sizes = range(1, len(columns) + 1)
        self._ways = [way for size in sizes for way in combinations(columns, size)]
        self._partitions = Partitions(self._ways)
        # After a cluster's totals comes 1 if it has any row.
        self._totals = [np.zeros((0, len(solution.kept) + 1)) for _ in self._ways]
        self._witnesses = np.tile(_UNSEEN, (len(columns), len(terms), 1))
        self._witnesses[:, [term in ("", "intercept") for term in terms], _NOT_FIRST:] = 1.0
        self.notices: list[Notice] = []

    def number(self, keys: Mapping[str, Labels]) -> list[Ints]:
        """Return some rows' clusters of each kind, and reserve the memory for their totals."""
        numbers = self._partitions.of(keys)
        counts = [self._partitions.count(way) for way in self._ways]
        # Totals have room to double, and those of one kind at a time are copied.
        reserve("clusters", self._totals[0].shape[1] * (16 * sum(counts) + 24 * max(counts)))
        return numbers

    def add(self, influence: Influence) -> None:
        """Take in the next rows."""
        numbers = self.number(influence.keys)
        scores = influence.weights * influence.residuals * influence.counts
        for way, totals in enumerate(self._totals):
            if (lacking := self._partitions.count(self._ways[way]) - len(totals)) > 0:
                self._totals[way] = totals = np.pad(
                    totals, ((0, max(lacking, len(totals))), (0, 0))
                )
            _add_by_cluster(totals, numbers[way], influence.directions, scores)
        for witnesses, clusters in zip(self._witnesses, numbers, strict=False):
            for term in np.flatnonzero(_suspected(witnesses)).tolist():
                _witness(witnesses[term], influence.column(term), clusters)

    def covariance(self, classical: Covariance, n: int, df: float) -> Covariance:
        """Return the sandwich of all `n` rows, which leave `df` to the residuals."""
        counts = tuple(int(own[:, -1].sum()) for own in self._totals[: len(self._columns)])
        fewest, column = min(zip(counts, self._columns, strict=True))
        if fewest < 2:
            detail = (
                f"Clustered errors need at least 2 clusters, and column {quoted(column)} "
                "has 1. Cluster by another column, or use HC1."
            )
            raise GramfitError("invalid_value", detail, column=column, option="cluster")
        if not classical.sigma > 0 or not len(self._solution.kept):
            return classical._replace(df=min(classical.df, fewest - 1), clusters=counts)
        self._warn(fewest, column)
        factor = fewest / (fewest - 1) * ((n - 1) / df if self._least_squares else 1.0)
        df = fewest - 1 if classical.df < math.inf else math.inf
        return classical._replace(root=self._root() * math.sqrt(factor), df=df, clusters=counts)

    def _root(self) -> Floats:
        added, taken = (empty_sums(len(self._solution.kept)) for _ in range(2))
        for way, totals in zip(self._ways, self._totals, strict=True):
            add_vectors(added if len(way) % 2 else taken, totals[:, :-1].T)
        if len(self._ways) == 1:
            return root_of(added)
        meat = (added - taken).sum(axis=0)
        values, axes = np.linalg.eigh(meat)
        noise = RESOLUTION * added[0].diagonal().max()
        if values[0] < -noise:
            self.notices.append(_REPAIRED)
            values, axes = np.linalg.eigh(meat + self._repair(meat))
        root: Floats = axes[:, values > noise] * np.sqrt(values[values > noise])
        return root

    def _repair(self, meat: Floats) -> Floats:
        """What lifts the negative eigenvalues of the reported coefficients' covariance to 0."""
        solution = self._solution
        reported = [at for at, column in enumerate(solution.kept) if self._terms[column]]
        own, exponents = solution.kept[reported], solution.exponents
        with np.errstate(all="ignore"):
            powers = (exponents[own].min() - exponents[own])[:, None]
            root = np.ldexp(solution.root[np.ix_(own, reported)], powers)
            lengths = np.linalg.norm(root, axis=1)
            if not lengths.min() > 1e-100 or np.linalg.cond(root / lengths[:, None]) > _REPAIRABLE:
                return np.zeros(meat.shape)
        # With its large entries first, the QR method keeps the small eigenvalues of mixed units.
        root = root[np.argsort(-lengths)]
        values, axes = linalg.eigh(root @ meat[np.ix_(reported, reported)] @ root.T, driver="ev")
        lift = np.zeros(meat.shape)
        lift[reported, : len(own)] = np.linalg.solve(root, axes * np.sqrt(np.maximum(-values, 0)))
        return lift @ lift.T

    def _warn(self, fewest: int, column: str) -> None:
        if fewest < _FEW:
            message = (
                f"Column {quoted(column)} has only {fewest} clusters. With under {_FEW}, clustered "
                "errors tend to be too small. Treat a narrow result as open, or add clusters."
            )
            self.notices.append(Notice("few_clusters", message))
        for name, witnesses in zip(self._columns, self._witnesses, strict=True):
            lone = _suspected(witnesses) & (witnesses[:, _VARIES] > 0)
            if terms := [self._terms[term] for term in self._solution.kept if lone[term]]:
                message = (
                    f"Outside a single cluster of {quoted(name)}, there is no variation in "
                    f"{listed(terms)}. Clustered errors of such a term are far too small, however "
                    "many clusters there are. Do not rely on its test."
                )
                self.notices.append(Notice("single_cluster", message))


@kernel
def _add_by_cluster(totals: Floats, clusters: Ints, directions: Floats, scores: Floats) -> None:
    for row in range(len(clusters)):
        cluster = np.uint64(clusters[row])
        for direction in range(len(directions)):
            totals[cluster, direction] += directions[direction, row] * scores[row]
        totals[cluster, len(directions)] = 1.0


# If a column is constant outside one cluster, then that is either the first row's cluster or the
# one that holds every value unlike the first row's. These are what has been seen of each case.
_VALUE, _CLUSTER, _VALUE_ELSEWHERE, _CLUSTER_UNLIKE, _NOT_FIRST, _NOT_OTHER, _VARIES = range(7)
_UNSEEN = np.array([np.nan] * 4 + [0.0] * 3)


def _suspected(witnesses: Floats) -> Mask:
    return np.asarray(witnesses[:, _NOT_FIRST] * witnesses[:, _NOT_OTHER] == 0)


@kernel
def _witness(seen: Floats, values: Floats, clusters: Ints) -> None:
    if math.isnan(seen[_CLUSTER]):
        seen[_VALUE], seen[_CLUSTER] = values[0], clusters[0]
    for row in range(len(values)):
        if clusters[row] != seen[_CLUSTER]:
            if math.isnan(seen[_VALUE_ELSEWHERE]):
                seen[_VALUE_ELSEWHERE] = values[row]
            seen[_NOT_FIRST] += values[row] != seen[_VALUE_ELSEWHERE]
        if values[row] != seen[_VALUE]:
            if not seen[_VARIES]:
                seen[_CLUSTER_UNLIKE], seen[_VARIES] = clusters[row], 1.0
            seen[_NOT_OTHER] += clusters[row] != seen[_CLUSTER_UNLIKE]
        if seen[_NOT_FIRST] and seen[_NOT_OTHER]:
            return
