"""uvicorn's HTTP/1.1, made to read the body of a request that offers an upgrade.

Java's HttpClient offers h2c by default. httptools then stops at the end of the headers, and the
request would arrive with no body.
"""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class Protocol(HttpToolsProtocol):
    def data_received(self, data: bytes | memoryview) -> None:
        if self.parser is None:
            return
        self._unset_keepalive_if_required()
        try:
            while True:
                try:
                    self.parser.feed_data(data)
                    return
                except httptools.HttpParserUpgrade as offer:
                    if not self._should_upgrade():
                        return
                    data = memoryview(data)[offer.args[0] :]
                self._begin_without_the_offer()
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")

    def _should_upgrade(self) -> bool:
        """If so, the base class leaves the request alone."""
        return self.parser.get_method() != b"CONNECT"

    def _begin_without_the_offer(self) -> None:
        version = self.parser.get_http_version().encode()
        lines = [b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)]
        lines += [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.feed_data(b"\r\n".join([*lines, b"", b""]))
