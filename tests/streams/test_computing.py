from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from blockweir.streams import computing as turns
from blockweir.streams.computing import computing
from tests.support.waiting import PATIENCE_SECONDS


@computing()
def compute():
    return "done"


def test_a_thread_waits_for_the_one_before_it_even_if_that_fails(monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 2 * PATIENCE_SECONDS)
    with ThreadPoolExecutor(1) as threads:
        with pytest.raises(ZeroDivisionError), computing():
            second = threads.submit(compute)
            assert wait([second], timeout=0.05).not_done
            raise ZeroDivisionError
        assert second.result(PATIENCE_SECONDS) == "done"


def test_a_thread_that_hangs_in_its_turn_stops_no_other(monkeypatch):
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 0.01)
    with ThreadPoolExecutor(1) as threads, computing():
        assert threads.submit(compute).result(PATIENCE_SECONDS) == "done"
