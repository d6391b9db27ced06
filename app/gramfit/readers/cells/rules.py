"""What a request says of its table's cells."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from gramfit.table import Kind

MissingValues = Sequence[str | float]


class CellRules(NamedTuple):
    """These options hold in every format. None leaves a matter to the cells."""

    decimal: str | None = None
    date_order: str | None = None
    na_values: MissingValues | Mapping[str, MissingValues] | None = None
    column_types: Mapping[str, Kind] = MappingProxyType({})
    # Columns that can never be categories, so that no refusal advises it.
    targets: Sequence[str] = ()

    def missing_in(self, column: str) -> MissingValues:
        """Return the values that the caller has listed as missing in a column."""
        listed = self.na_values or ()
        return listed.get(column, ()) if isinstance(listed, Mapping) else listed

    def among(self, names: Sequence[str]) -> CellRules:
        """Return the rules for a table that has only some of the columns."""
        if not self.na_values and not self.column_types:
            return self
        na_values = self.na_values
        if isinstance(na_values, Mapping):
            na_values = {name: listed for name, listed in na_values.items() if name in names}
        types = {name: kind for name, kind in self.column_types.items() if name in names}
        return self._replace(na_values=na_values, column_types=types)

    def columns(self) -> dict[str, str]:
        """Return each column that the rules name, with the option that names it."""
        by_column = self.na_values if isinstance(self.na_values, Mapping) else ()
        return dict.fromkeys(by_column, "na_values") | dict.fromkeys(
            self.column_types, "column_types"
        )
