"""Uses the generated package as a caller would."""

import io
import sys

from gramfit_client import Client
from gramfit_client.api.fits import fit
from gramfit_client.api.models import update
from gramfit_client.models import (
    FitFilesBody,
    FitRequest,
    FitRequestIncludeItem,
    Problem,
    UpdateRequest,
)
from gramfit_client.types import File

FIRST, LATER = [[0, 1.1], [1, 2.8], [2, 5.2]], [[3, 6.9], [4, 9.1], [5, 10.9]]

with Client(sys.argv[1], httpx_args={"trust_env": False}) as client:
    line = fit.sync(client=client, body=FitRequest(x=[0, 3], y=[0, 1], predict_at=[1]))
    assert line.coefficients[1].estimate == 1 / 3
    # Two points leave no interval.
    assert line.predictions.ci_lower == [None]

    table = File(io.BytesIO(b"a,b\n0,1\n1,3\n2,5\n"), "table.csv")
    uploaded = fit.sync(client=client, body=FitFilesBody(file=table), target="b")
    assert uploaded.equation == "b = 1 + 2*a"

    include = [FitRequestIncludeItem.MODEL]
    fitted = fit.sync(client=client, body=FitRequest(points=FIRST, ridge=2.5, include=include))
    updated = update.sync(client=client, body=UpdateRequest(model=fitted.model, points=LATER))
    whole = fit.sync(client=client, body=FitRequest(points=FIRST + LATER, ridge=2.5))
    assert updated.model.specification.ridge == 2.5
    assert updated.equation == whole.equation

    refused = fit.sync(client=client, body=FitRequest(points=FIRST, target="nothing"))
    assert isinstance(refused, Problem)
    assert (refused.code, refused.status) == ("unknown_column", 422)
