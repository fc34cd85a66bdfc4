"""One HTTP POST, with a deadline for the whole call and a cap on the reply."""

import email.utils
import functools
import logging
import time
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from ..streams.errors import Cancelled, Misconfigured
from ..streams.scope import FetchScope
from .troubles import Complaint, Trouble
from .watchdog import Watch, Watchdog

# After decompression. Far above any block with its receipts or traces; it only stops a runaway reply.
MAX_REPLY_BYTES = 256 * 2**20
# For replies of unknown length: few reads, yet little is read past a limit.
READ_BYTES = 256 * 2**10
# Allows for a lost SYN or two. Connecting cannot be cancelled, so it must not take the whole deadline.
CONNECT_SECONDS = 4.0
# Above the number of workers, so that no connection is thrown away.
MAX_CONNECTIONS = 256

watchdog = Watchdog()
# urllib3 logs the path of a request, which is where providers put the key.
for _name in ("urllib3.connectionpool", "urllib3.connection"):
    logging.getLogger(_name).addFilter(lambda _record: watchdog.current is None)


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: float | None


class Transport:
    """Safe to share between threads.

    requests works out the proxy, the credentials and the certificates, once. Each call then goes straight to its pool
    of connections, since a session would spend as long again on cookies and on reading the URL.
    """

    def __init__(self, url: str, deadline: float) -> None:
        self._deadline = deadline
        # Within one machine, compression only costs both sides time.
        local = urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")
        headers = {"Content-Type": "application/json", "Accept-Encoding": "identity" if local else "gzip"}
        with requests.Session() as session:
            request = session.prepare_request(requests.Request("POST", url, headers))
            found: Any = session.merge_environment_settings(url, {}, True, None, None)
        adapter = WatchedAdapter(pool_maxsize=MAX_CONNECTIONS)
        try:
            self._pool = adapter.get_connection_with_tls_context(request, found["verify"], found["proxies"])
            adapter.cert_verify(self._pool, url, found["verify"], None)
        except OSError, ValueError:
            # Their own words may quote a proxy's password.
            raise Misconfigured(
                "the environment names a proxy or a certificate file that cannot be used: "
                "check HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and REQUESTS_CA_BUNDLE"
            ) from None
        self._send = functools.partial(
            self._pool.urlopen,
            "POST",
            adapter.request_url(request, found["proxies"]),
            headers={name: value for name, value in request.headers.items() if name != "Content-Length"},
            timeout=urllib3.Timeout(connect=min(CONNECT_SECONDS, deadline), read=deadline),
            retries=False,
            redirect=False,
            assert_same_host=False,
            preload_content=False,
            decode_content=False,
        )

    def post(self, body: bytes, scope: FetchScope) -> Reply | Complaint:
        """A failure is returned, not raised, so that no exception is chained to one that quotes the URL."""
        watch = Watch(time.monotonic() + self._deadline, scope.cancelled)
        try:
            with watchdog.watching(watch), self._send(body=body) as response:
                reply = _read(response, scope)
        except (OSError, urllib3.exceptions.HTTPError) as error:
            reply = Complaint(Trouble.UNREACHABLE, first_cause(error))
        if scope.cancelled.is_set():
            raise Cancelled
        if watch.overdue:
            return Complaint(Trouble.DEADLINE, f"no complete answer within {self._deadline:g} s")
        return reply

    def close(self) -> None:
        self._pool.close()


def first_cause(error: BaseException) -> str:
    """The innermost error says what happened; those wrapped round it add the URL."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def _read(response: urllib3.HTTPResponse, scope: FetchScope) -> Reply | Complaint:
    status = response.status
    if 300 <= status < 400:
        return Complaint(Trouble.UNREACHABLE, f"HTTP {status}, a redirect, which is not followed")
    too_large = Complaint(Trouble.REPLY_LIMIT, f"a reply of over {MAX_REPLY_BYTES:,} bytes")
    length = response.length_remaining
    if length is not None and "Content-Encoding" not in response.headers:
        scope.spend(length)
        if length > MAX_REPLY_BYTES:
            return too_large
        # Given no length, http.client reads in growing pieces and copies them. The second read notices a cut reply.
        body = response.read(length) + response.read()
    else:
        pieces, size = [], 0
        while piece := response.read(int(min(READ_BYTES, max(scope.bytes_left, 0) + 1)), decode_content=True):
            scope.spend(len(piece))
            if (size := size + len(piece)) > MAX_REPLY_BYTES:
                return too_large
            pieces.append(piece)
        body = b"".join(pieces)
    return Reply(status, body, retry_seconds(response.headers.get("Retry-After")))


def retry_seconds(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    try:
        if retry_after[0].isdigit():
            return float(retry_after)
        return max(0.0, email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time())
    except ValueError, OverflowError:
        return None


class WatchedAdapter(HTTPAdapter):
    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)
        pool.ConnectionCls = _watched(type(pool).ConnectionCls)
        return pool


@functools.cache
def _watched(connection_class: Any) -> type:
    """Shows the watchdog the socket before the headers are read, since they can trickle too."""

    class Connection(connection_class):
        def getresponse(self) -> Any:
            if watch := watchdog.current:
                # Through an https proxy, urllib3 wraps the socket in something that cannot be shut.
                watch.sock = getattr(self.sock, "socket", self.sock)
            return super().getresponse()

    return Connection
