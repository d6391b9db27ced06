"""Dates that look like numbers, like other dates, or like labels."""

from datetime import date, datetime

import pytest

from tests.readers.sample import (
    DAYS,
    MONTHS,
    ROWS,
    X,
    Y,
    any_format,
    assert_fit,
    counted,
    dummies,
    each,
    put,
    typed,
    untyped,
)
from tests.support.calls import fit_file, refusal
from tests.support.tables import as_csv, as_parquet

DIGITS = [int(f"{day:%Y%m%d}") for day in DAYS]
SPELLED = {
    "20240115": (DIGITS, DAYS),
    "202401": ([int(f"{month:%Y%m}") for month in MONTHS], MONTHS),
    "Jan-24": ([f"{month:%b-%y}" for month in MONTHS], MONTHS),
    "January 2024": ([f"{month:%B %Y}" for month in MONTHS], MONTHS),
    "15JAN2024": ([f"{day:%d%b%Y}".upper() for day in DAYS], DAYS),
    "2024-01": ([f"{month:%Y-%m}" for month in MONTHS], MONTHS),
}


@untyped
@each(("cells", "days"), SPELLED)
def test_a_files_dates_count_in_days(write, cells, days):
    assert_fit(fit_file(write({"t": cells, "y": Y})), counted(days))


@typed
def test_digits_are_a_number_where_the_format_has_dates(write):
    file = write({"t": DIGITS, "y": Y})
    assert_fit(fit_file(file), DIGITS)
    assert_fit(fit_file(file, column_types={"t": "date"}), counted(DAYS))


@untyped
def test_digits_are_numbers_if_one_is_no_date(write):
    numbers = put(DIGITS, 20240231, ROWS - 1)
    assert_fit(fit_file(write({"t": numbers, "y": Y})), numbers)


@any_format
def test_a_year_that_could_be_first_or_last_is_a_question(write):
    days = [date(2024, row % 12 + 1, row + 1) for row in range(ROWS)]
    file = write({"t": [f"{day:%y-%m-%d}" for day in days], "y": Y})
    assert refusal(fit_file, file).place["option"] == "date_order"
    assert_fit(fit_file(file, date_order="ymd"), counted(days))
    year_last = [date(2000 + day.day, day.month, 24) for day in days]
    assert_fit(fit_file(file, date_order="dmy"), counted(year_last))


@any_format
def test_seasons_that_could_be_months_are_a_question(write):
    seasons = ["2008-09", "2009-10", "2010-11"] * (ROWS // 3)
    file = write({"t": seasons, "y": Y})
    assert refusal(fit_file, file, formula="y ~ t").place["option"] == "column_types"
    assert_fit(fit_file(file, formula="y ~ t", column_types={"t": "text"}), *dummies(seasons))
    months = [date(int(season[:4]), int(season[5:]), 1) for season in seasons]
    assert_fit(fit_file(file, formula="y ~ t", column_types={"t": "date"}), counted(months))


@pytest.mark.parametrize("far", [date(9999, 12, 31), date(1500, 1, 1)])
def test_a_far_year_in_sparks_timestamps_does_not_wrap_around(far):
    days = put(DAYS, far, 3)
    times = [datetime(day.year, day.month, day.day) for day in days]
    file = as_parquet(
        {"t": times, "y": Y}, use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert_fit(fit_file(file), counted(days))


def test_a_late_number_that_is_no_date_is_not_lost(small_frames):
    numbers, y = put(DIGITS * 9, 20249999, 9 * ROWS - 1), X * 9
    file = as_csv({"t": numbers, "y": y})
    assert '{"t":"number"}' in refusal(fit_file, file).detail
    assert_fit(fit_file(file, column_types={"t": "number"}), numbers, y=y)
