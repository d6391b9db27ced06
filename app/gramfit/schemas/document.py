"""What replies are made of. NaN in them is written as null."""

from typing import Annotated, Any, TypedDict

from pydantic import ConfigDict, GetPydanticSchema, with_config

from gramfit.arrays import Floats, Ints, Mask


def _written_as(shape: Any) -> GetPydanticSchema:
    return GetPydanticSchema(lambda _, handler: handler(shape))


Number = float | None
Vector = Annotated[Floats, _written_as(list[Number])]
Matrix = Annotated[Floats, _written_as(list[list[Number]])]
Counts = Annotated[Ints, _written_as(list[int])]
Ends = Annotated[Floats | list[str], _written_as(list[float | str])]
Flags = Annotated[Mask, _written_as(list[bool])]


@with_config(ConfigDict(use_attribute_docstrings=True, extra="forbid"))
class Document(TypedDict):
    """A part of a reply. Its fields' docstrings describe them in the schema."""
