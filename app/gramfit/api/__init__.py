"""The HTTP service."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastapi import FastAPI


def create_app(**options: Any) -> FastAPI:
    """Return the service as a FastAPI application, configured by the GRAMFIT_* variables.

    It can be run by any ASGI server, or mounted in another application. `options` go to FastAPI,
    such as `dependencies` or `root_path`.
    """
    from gramfit.api.factory import built

    return built(options)
