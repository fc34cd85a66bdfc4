import gzip
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from blockweir.rpc import health, transport
from blockweir.rpc.node import ErrorKind
from blockweir.rpc.troubles import stated_wait
from blockweir.streams.errors import BatchTooLarge, Cancelled, HistoryPruned, NodeUnavailable
from blockweir.streams.scope import FetchScope
from tests.rpc.helpers import PATIENCE_SECONDS, answers, echo, reply


def failure(message, status=200, **headers):
    return reply({"id": None, "error": {"code": -32000, "message": message}}, status, **headers)


def trickle(start, started=None):
    def step(handler, _calls):
        handler.wfile.write(start)
        if started:
            started.set()
        while not handler.server.closing.wait(0.01):
            handler.wfile.write(b"x")

    return step


def test_results_keep_their_order_whatever_the_reply_does(server, node):
    server.script.append(reply(lambda calls: answers(calls)[::-1]))
    assert echo(node, 1200) == list(range(1200))
    assert server.sizes == [1000, 200]


def test_one_call_is_a_plain_object_and_none_is_no_request(server, node):
    assert echo(node, 0) == []
    assert echo(node, 1) == [0]
    assert server.bodies == [{"jsonrpc": "2.0", "id": 1, "method": "echo", "params": [0]}]


def test_raw_results_are_kept_and_null_is_none(node):
    assert node.batch("echo", [[[1]], [None]], msgspec.Raw, FetchScope()) == [msgspec.Raw(b"[1]"), None]


def test_a_stated_batch_limit_is_taken_at_once_and_remembered(server, node):
    server.script.append(failure("batch limit 7 exceeded: 20 requests given"))
    echo(node, 20)
    echo(node, 8)
    assert server.sizes == [20, 7, 7, 6, 7, 1]


def test_only_the_calls_that_were_left_out_are_asked_again(server, node):
    server.script.append(reply(lambda calls: answers(calls[:6])))
    assert echo(node, 10) == list(range(10))
    assert [call["params"] for call in server.bodies[1]] == [[6], [7], [8], [9]]


def test_a_batch_that_keeps_failing_for_no_known_reason_is_split(server, node):
    server.script.extend([failure("no", 500)] * 3)
    with pytest.raises(NodeUnavailable):
        echo(node, 8)
    assert echo(node, 8) == list(range(8))
    assert server.sizes[:4] == [8, 8, 4, 2]


def test_a_call_that_is_too_large_alone_is_reported(server, node):
    server.script.extend([reply(b"", 413)] * 2)
    too_large, served = echo(node, 2)
    assert (too_large.kind, served) == (ErrorKind.TOO_LARGE, 1)


def test_a_single_call_raises_the_nodes_words_on_one_short_line(server, node):
    server.script.append(reply({"id": 1, "error": {"code": -1, "message": "no\n\x1b[2Jway " + "x" * 5000}}))
    with pytest.raises(NodeUnavailable, match=r"echo: no \[2Jway x+\.\.\.$") as raised:
        node.call("echo", [1], int, FetchScope())
    assert len(str(raised.value)) < 300


def test_a_redirect_is_not_followed(server, node):
    server.script.append(reply(b"", 302, Location=server.url))
    with pytest.raises(NodeUnavailable, match="redirect"):
        echo(node, 1)
    assert server.sizes == [1]


@pytest.mark.parametrize(
    "start",
    [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n", b"HTTP/1.0 200 OK\r\n\r\n"],
    ids=["headers", "body", "body of no length"],
)
def test_a_trickle_meets_the_deadline(server, pool_of, start):
    server.script.append(trickle(start))
    with pytest.raises(NodeUnavailable, match=r"within 0\.1 s"):
        echo(pool_of(server, deadline=0.1).nodes[0], 1)


def test_a_reply_shorter_than_it_says_is_refused_even_if_it_parses(server, node):
    def hang_up(handler, _calls):
        handler.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"id": 1, "result": 0}')
        handler.close_connection = True

    server.script.append(hang_up)
    with pytest.raises(NodeUnavailable, match="IncompleteRead"):
        echo(node, 1)


def test_cancelling_ends_a_request_and_blames_nobody(server, node):
    scope = FetchScope()
    server.script.append(trickle(b"HTTP/1.1 200 OK\r\nX: ", started=scope.cancelled))
    with pytest.raises(Cancelled):
        echo(node, 1, scope)
    assert node.health.errors == 0


@pytest.mark.parametrize(
    "step",
    [
        reply(b"", 429, Retry_After=600),
        reply(b"", 429, Retry_After="Fri, 01 Jan 2100 00:00:00 GMT"),
        failure("Too many requests, retry in 10m0s", 429),
    ],
)
def test_a_stated_wait_is_kept_until_the_work_is_cancelled(server, pool_of, step):
    scope = FetchScope()
    node = pool_of(server, observe=lambda *_: threading.Timer(0.02, scope.cancelled.set).start()).nodes[0]
    server.script.append(step)
    with pytest.raises(Cancelled):
        echo(node, 1, scope)
    assert node.gate.pause_seconds() > 500
    assert server.sizes == [1]


@pytest.mark.parametrize(("words", "seconds"), [("10s", 10), ("1m30s", 90), ("250ms", 0.25), ("2 seconds", 2)])
def test_waits_are_read_from_the_text(words, seconds):
    assert stated_wait(f"limit exhausted, retry in {words}") == seconds


@pytest.mark.parametrize(
    "step",
    [reply(b"", Content_Length=10**8), reply(gzip.compress(b" " * 10**7), Content_Encoding="gzip")],
    ids=["announced", "compressed"],
)
class TestALargeReply:
    def test_is_dropped_at_the_scopes_limit(self, server, node, step):
        server.script.append(step)
        with pytest.raises(BatchTooLarge):
            echo(node, 1, FetchScope(byte_limit=1000))
        assert node.health.errors == 0
        assert echo(node, 1) == [0]

    def test_is_dropped_at_the_cap(self, server, node, step, monkeypatch):
        monkeypatch.setattr(transport, "MAX_REPLY_BYTES", 1000)
        server.script.append(step)
        assert echo(node, 1)[0].kind is ErrorKind.TOO_LARGE


def test_decompressed_bytes_are_counted_and_refusals_are_not(server, node):
    body, scope = b'{"id":1,"result":0}' + b" " * 500_000, FetchScope()
    server.script.extend([failure("busy"), reply(gzip.compress(body), Content_Encoding="gzip")])
    assert echo(node, 1, scope) == [0]
    assert scope.bytes_read == len(body)


def test_a_spent_quota_is_one_log_line_and_then_work_resumes(server, node, caplog):
    server.script.extend([failure("Payment Required", 402)] * 4)
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda _: echo(node, 2), range(3), timeout=PATIENCE_SECONDS)) == [[0, 1]] * 3
    [warning] = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
    assert "quota is spent (HTTP 402 Payment Required)" in warning


def test_what_a_node_lacks_is_learnt_but_not_for_ever(server, node, monkeypatch):
    server.script.append(failure("height 5 is not available, lowest height is 90"))
    with pytest.raises(HistoryPruned):
        echo(node, 1)
    assert node.health.earliest == 90
    monkeypatch.setattr(health, "BELIEF_SECONDS", 0)
    node.health.learn_earliest(90)
    node.health.learn_lack("echo")
    assert node.health.earliest is None
    assert node.supports("echo")
