"""Configuration, from GRAMFIT_* environment variables."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app import resources
from app.limits import Limits

_DEFAULTS = Limits()
# What a worker holds outside any request: its libraries, and freed memory that is kept for reuse.
_WORKER_BYTES = 400 * 2**20
# Of the rest. What requests reserve is an estimate.
_SHARE = 0.6


def _items(value: Any) -> Any:
    items = value.replace(",", " ").split() if isinstance(value, str) else value
    if isinstance(value, str) and not items:
        raise ValueError("It has no entry. Separate them with commas, or leave it unset")
    return items


_Items = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_items)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GRAMFIT_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: NonNegativeInt = 1  # 0 is one for each processor
    threads: PositiveInt | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    api_keys: _Items = Field((), repr=False)
    cors_origins: _Items = ()

    max_in_flight: PositiveInt = 64
    max_memory_bytes: PositiveInt | None = None
    stall_seconds: PositiveFloat = 30

    # Positions in a JSON text are kept in 32 bits.
    max_body_bytes: int = Field(_DEFAULTS.max_body_bytes, gt=0, lt=2**32)
    max_stream_bytes: PositiveInt = _DEFAULTS.max_stream_bytes
    max_columns: PositiveInt = _DEFAULTS.max_columns
    # Binomial coefficients beyond degree 56 are not exact in float64.
    max_degree: int = Field(_DEFAULTS.max_degree, gt=0, le=50)
    max_formula_length: PositiveInt = _DEFAULTS.max_formula_length
    # Formulas are walked recursively, within Python's own limit.
    max_formula_depth: int = Field(_DEFAULTS.max_formula_depth, gt=0, le=64)
    max_groups: PositiveInt = _DEFAULTS.max_groups
    max_reply_values: PositiveInt = _DEFAULTS.max_reply_values
    max_solve_work: PositiveInt = _DEFAULTS.max_solve_work

    @property
    def limits(self) -> Limits:
        return Limits(*(getattr(self, name) for name in Limits._fields))

    @property
    def processes(self) -> int:
        return self.workers or resources.processors()

    @property
    def memory_budget(self) -> int:
        """For the requests of one worker."""
        spare = resources.memory() // self.processes - _WORKER_BYTES
        return self.max_memory_bytes or max(int(spare * _SHARE), 128 * 2**20)
