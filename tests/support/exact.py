"""Least squares in rational arithmetic: slow, plain and without error."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np


def root(value):
    """The square root of a fraction whose terms float64 may not hold."""
    return float((Decimal(value.numerator) / Decimal(value.denominator)).sqrt())


def dot(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True))


def inverse(matrix):
    size = len(matrix)
    rows = [[*row, *(Fraction(i == j) for j in range(size))] for i, row in enumerate(matrix)]
    for i in range(size):
        rows[i] = [value / rows[i][i] for value in rows[i]]
        for other in range(size):
            if other != i:
                step = rows[other][i]
                rows[other] = [a - step * b for a, b in zip(rows[other], rows[i], strict=True)]
    return [row[size:] for row in rows]


def powers(columns, degree=1, intercept=True):
    """The rows of a design with powers of each column, column by column."""
    return [
        [Fraction(1)] * intercept + [Fraction(x) ** k for x in row for k in range(1, degree + 1)]
        for row in zip(*columns, strict=True)
    ]


class ExactFit:
    """For a design of full rank."""

    def __init__(self, design, y, weights=None):
        self.design = [[Fraction(value) for value in row] for row in design]
        self.y = [Fraction(value) for value in y]
        self.weights = [Fraction(w) for w in ([1] * len(y) if weights is None else weights)]
        columns = list(zip(*self.design, strict=True))
        weighted = [[w * x for w, x in zip(self.weights, c, strict=True)] for c in columns]
        self.bread = inverse([[dot(a, b) for b in columns] for a in weighted])
        xty = [dot(a, self.y) for a in weighted]
        self.beta = [dot(row, xty) for row in self.bread]
        pairs = zip(self.y, self.design, strict=True)
        self.residuals = [value - dot(row, self.beta) for value, row in pairs]
        self.squares = dot(self.weights, [e * e for e in self.residuals])
        self.variance = self.squares / (len(y) - len(columns))

    @property
    def estimates(self):
        return [float(value) for value in self.beta]

    @property
    def errors(self):
        return [root(self.variance * row[j]) for j, row in enumerate(self.bread)]

    def r_squared(self, centred=True):
        mean = dot(self.weights, self.y) / sum(self.weights) if centred else 0
        return float(1 - self.squares / dot(self.weights, [(y - mean) ** 2 for y in self.y]))

    def length(self, row):
        """x'(X'WX)^-1 x"""
        return dot(row, [dot(line, row) for line in self.bread])

    @property
    def leverage(self):
        return [w * self.length(row) for w, row in zip(self.weights, self.design, strict=True)]

    def hc3_errors(self):
        parts = zip(self.weights, self.residuals, self.leverage, strict=True)
        scores = [w * e / (1 - h) for w, e, h in parts]
        return [
            root(sum((s * dot(line, x)) ** 2 for s, x in zip(scores, self.design, strict=True)))
            for line in self.bread
        ]

    def condition_number(self):
        """Of the weighted columns scaled to length 1, from both ends of the spectrum."""
        gram = inverse(self.bread)
        size = range(len(gram))

        def largest(matrix, power):
            scaled = [
                [
                    math.copysign(1, matrix[i][j] > 0 or -1)
                    * root(matrix[i][j] ** 2 * (gram[i][i] * gram[j][j]) ** power)
                    for j in size
                ]
                for i in size
            ]
            return np.linalg.eigvalsh(scaled)[-1]

        return math.sqrt(largest(gram, -1) * largest(self.bread, 1))
