"""Configuration, from GRAMFIT_* environment variables."""

import os
import re
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from gramfit.runtime import resources
from gramfit.runtime.limits import Limits

_DEFAULTS = Limits()
_PORT = 8000
_UNLIMITED = {"max_body_bytes": 2**32 - 1, "max_stream_bytes": 2**62, "max_reply_values": 2**62}
# What a worker holds outside any request: its libraries, and freed memory that is kept for reuse.
_WORKER_BYTES = 400 * 2**20
# Of the rest. What requests reserve is an estimate.
_SHARE = 0.6


def _items(value: Any) -> Any:
    items = value.replace(",", " ").split() if isinstance(value, str) else value
    if isinstance(value, str) and not items:
        raise ValueError("It has no entry. Separate them with commas, or leave it unset")
    return items


def _default_port() -> Any:
    # Cloud Run, Heroku and others say where to listen in PORT.
    return os.environ.get("PORT") or _PORT


def _port(value: Any) -> Any:
    # Kubernetes sets GRAMFIT_PORT to an address wherever a Service is called gramfit.
    return _default_port() if str(value).startswith("tcp://") else value


def _whole(value: Any) -> Any:
    return float(value) if re.fullmatch(r"[\d.]+[eE]\+?\d+", str(value)) else value


_Items = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_items)]
_Count = Annotated[PositiveInt, BeforeValidator(_whole)]
_Bytes = Annotated[int, Field(gt=0), BeforeValidator(TypeAdapter(ByteSize).validate_python)]


class Settings(BaseSettings):
    """The service's settings. Each is read from the variable GRAMFIT_<NAME>."""

    model_config = SettingsConfigDict(env_prefix="GRAMFIT_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535), BeforeValidator(_port)] = Field(
        default_factory=_default_port, validate_default=True
    )
    workers: NonNegativeInt = 1  # 0 is one for each processor
    threads: PositiveInt | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    api_keys: _Items = Field((), repr=False)
    cors_origins: _Items = ()

    max_in_flight: PositiveInt = 64
    max_memory_bytes: _Bytes | None = None
    queue_seconds: NonNegativeFloat = 30
    stall_seconds: PositiveFloat = 30
    shutdown_seconds: PositiveInt = 25

    # Positions in a JSON text are kept in 32 bits.
    max_body_bytes: _Bytes = Field(_DEFAULTS.max_body_bytes, lt=2**32)
    max_stream_bytes: _Bytes = _DEFAULTS.max_stream_bytes
    max_columns: PositiveInt = _DEFAULTS.max_columns
    # Binomial coefficients beyond degree 56 are not exact in float64.
    max_degree: int = Field(_DEFAULTS.max_degree, gt=0, le=50)
    max_formula_length: PositiveInt = _DEFAULTS.max_formula_length
    # Formulas are walked recursively, within Python's own limit.
    max_formula_depth: int = Field(_DEFAULTS.max_formula_depth, gt=0, le=64)
    max_groups: _Count = _DEFAULTS.max_groups
    max_reply_values: _Count = _DEFAULTS.max_reply_values
    max_solve_work: _Count = _DEFAULTS.max_solve_work

    @property
    def limits(self) -> Limits:
        """Return the bounds on one request."""
        return Limits(*(getattr(self, name) for name in Limits._fields))

    @property
    def local_limits(self) -> Limits:
        """Return the limits outside a server. Those on size then hold only if they are set."""
        lifted = {
            name: most for name, most in _UNLIMITED.items() if name not in self.model_fields_set
        }
        return self.limits._replace(**lifted)

    @property
    def processes(self) -> int:
        """Return the number of workers."""
        return self.workers or resources.processors()

    @property
    def memory_budget(self) -> int:
        """Return the bytes that the requests of one worker may hold."""
        spare = resources.memory() // self.processes - _WORKER_BYTES
        return self.max_memory_bytes or max(int(spare * _SHARE), 128 * 2**20)
