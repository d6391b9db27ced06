"""A refusal, the words in which it names a remedy, and the request that follows them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tests.readers.sample import X, assert_fit
from tests.support.calls import fit, fit_file, refusal


def fits(*columns, **keywords):
    """Return a check that a reply is NumPy's fit on the columns."""
    return lambda reply: assert_fit(reply, *columns, **keywords)


def send(file=None, files=(), **request):
    """Send one file, several files, or else a JSON body."""
    files = files if file is None else [file]
    return fit_file(*files, **request) if files else fit(**request)


class Remedy(NamedTuple):
    """`change` is laid over the `request` that was refused, and None in it drops an option."""

    words: str
    request: Mapping[str, Any]
    change: Mapping[str, Any]
    check: Callable[[Any], None] = fits(X)

    def follow(self):
        """Meet the refusal, do as it says and check the fit. Return the refusal's message."""
        detail = refusal(send, **self.request).detail
        assert self.words in detail, detail
        changed = {**self.request, **self.change}
        self.check(send(**{name: value for name, value in changed.items() if value is not None}))
        return detail


def by_words(remedy):
    """Name a test after the remedy that it follows."""
    return remedy.words
