"""Configuration, from GRAMFIT_* environment variables."""

from typing import Literal

from pydantic import Field, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.limits import Limits

_DEFAULTS = Limits()


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GRAMFIT_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: PositiveInt = 1
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    # simdjson addresses a document with 32 bits.
    max_body_bytes: int = Field(_DEFAULTS.max_body_bytes, gt=0, lt=2**32)
    max_columns: PositiveInt = _DEFAULTS.max_columns
    # Binomial coefficients beyond degree 56 are not exact in float64.
    max_degree: int = Field(_DEFAULTS.max_degree, gt=0, le=50)
    max_formula_length: PositiveInt = _DEFAULTS.max_formula_length
    # Formulas are walked recursively, within Python's own limit.
    max_formula_depth: int = Field(_DEFAULTS.max_formula_depth, gt=0, le=64)

    @property
    def limits(self) -> Limits:
        return Limits(*(getattr(self, name) for name in Limits._fields))
