"""Requests for "Try it out". The data is made up."""

from typing import Any

EXAMPLES: dict[str, dict[str, Any]] = {
    "points": {
        "summary": "points: noisy points on y = 2x + 1",
        "value": {
            "points": [[0, 1.1], [1, 2.8], [2, 5.2], [3, 6.9], [4, 9.1], [5, 10.9]],
            "predict_at": [6],
        },
    },
    "x_and_y": {
        "summary": "x and y: a parabola",
        "value": {"x": [0, 1, 2, 3, 4, 5], "y": [0.9, 1.6, 3.1, 5.4, 9.1, 13.4], "degree": 2},
    },
    "matrix": {
        "summary": "x and y: two predictors, with the matrices",
        "value": {
            "x": [[0, 5], [1, 7], [2, 4], [3, 8], [4, 3], [5, 6]],
            "y": [-3.9, -4.2, 1.1, -0.8, 5.9, 5.0],
            "include": ["covariance", "correlation", "normal_equations"],
        },
    },
    "rows": {
        "summary": "rows: prices, one of them missing",
        "value": {
            "rows": [
                {"area": 50, "rooms": 2, "price": 152},
                {"area": 72, "rooms": 3, "price": 209},
                {"area": 64, "rooms": 2, "price": 178},
                {"area": 95, "rooms": 4},
                {"area": 110, "rooms": 3, "price": 288},
                {"area": 83, "rooms": 4, "price": 245},
            ],
            "target": "price",
            "predict_at": [{"area": 80, "rooms": 3}],
        },
    },
    "columns": {
        "summary": "columns: one is the sum of two others",
        "value": {
            "columns": {
                "a": [1, 4, 2, 8, 5, 7],
                "b": [3, 1, 6, 2, 9, 4],
                "total": [4, 5, 8, 10, 14, 11],
                "y": [7.2, 6.1, 13.8, 12.3, 22.9, 15.2],
            }
        },
    },
    "formula": {
        "summary": "A formula with a category, and robust errors",
        "value": {
            "columns": {
                "price": [2.0, 2.5, 3.0, 4.0, 2.0, 2.5, 3.5, 4.0],
                "shop": ["north", "north", "north", "north", "south", "south", "south", "south"],
                "sold": [510, 372, 301, 188, 335, 262, 151, 131],
            },
            "formula": "log(sold) ~ log(price) + shop",
            "standard_errors": "HC3",
            "include": ["anova"],
        },
    },
    "dates": {
        "summary": "Dates: when does the disk fill?",
        "value": {
            "x": ["2026-03-01", "2026-03-08", "2026-03-15", "2026-03-22", "2026-03-29"],
            "y": [61.0, 63.4, 65.1, 67.9, 69.8],
            "solve_for": [100],
        },
    },
}
