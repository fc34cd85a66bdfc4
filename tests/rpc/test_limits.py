import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from blockweir.rpc import gate
from blockweir.rpc.ceiling import MAX_BATCH_CALLS, Ceiling
from blockweir.rpc.limits import Limits
from blockweir.rpc.troubles import Trouble
from blockweir.streams.scope import FetchScope
from tests.rpc.helpers import PATIENCE_SECONDS
from tests.rpc.simulation import Provider, run


@pytest.mark.parametrize("sizes", [(1, 10), (1, 200), (600, 1000)], ids=str)
@pytest.mark.parametrize(
    "terms",
    [
        {"rate": 500},
        {"rate": 50},
        {"rate": 500, "serves_part": True},
        {"rate": 500, "retry_after": 1},
        {"rate": 500, "latency": 0.2},
        {"rate": 25, "counts_calls": False},
        {"rate": 10, "counts_calls": False},
        {"rate": 10},
        {"rate": 500, "fixed_windows": True},
        {"rate": 50, "fixed_windows": True},
        {"rate": 25, "fixed_windows": True, "counts_calls": False},
        {"rate": 500, "serves_part": True, "burst_seconds": 10},
    ],
    ids=str,
)
def test_most_of_an_allowance_is_used_and_little_is_refused(terms, sizes):
    for seed in range(5):
        provider = Provider(**terms)
        run(provider, sizes, seconds=60, start=seed / 5, seed=seed)
        assert provider.used >= 0.85 * provider.terms.rate * (60 + provider.terms.burst_seconds)
        assert provider.refused < 0.05 * provider.requests


@pytest.mark.parametrize("single_seconds", [0, 0.5, 30])
@pytest.mark.parametrize("fixed_windows", [False, True])
@pytest.mark.parametrize("counts_calls", [False, True])
@pytest.mark.parametrize("rate", [10, 30, 100])
def test_what_is_counted_is_found_out_even_after_only_single_calls(rate, counts_calls, fixed_windows, single_seconds):
    for seed in range(3):
        limits, now = Limits(), seed / 3
        for sizes, seconds in (((1, 1), single_seconds), ((40, 60), 30), ((40, 60), 30)):
            provider = Provider(rate, counts_calls=counts_calls, fixed_windows=fixed_windows)
            run(provider, sizes, seconds, limits=limits, start=now, seed=seed)
            now += seconds
        assert provider.calls >= 0.8 * 30 * rate * (1 if counts_calls else 50)


@pytest.mark.parametrize("remembered", [5, 8, 10, 15, 20])
def test_a_rate_remembered_in_the_wrong_measure_is_set_right(remembered):
    limits = Limits()
    limits.pace.restore(remembered, counts_calls=True, now=0)
    run(provider := Provider(10, counts_calls=False), (40, 60), seconds=60, limits=limits)
    assert provider.calls >= 0.8 * 60 * 10 * 50


def test_the_rate_grows_back_when_a_limit_is_raised():
    limits = run(Provider(50), (1, 100), seconds=20)
    run(Provider(500), (1, 100), seconds=90, limits=limits, start=21)
    assert 400 < limits.pace.rate < 700


def test_a_stray_refusal_in_a_quiet_time_sets_no_rate():
    limits = Limits()
    limits.slow_down(limits.take("m", 1, now=0), 0, Trouble.RATE, None, now=0.1)
    assert limits.pace.rate is None


def test_the_operators_ceiling_is_kept():
    provider = Provider(10**6)
    run(provider, (1, 10), seconds=10, limits=Limits(max_requests_per_second=7))
    assert 68 <= provider.requests <= 72


def test_a_busy_node_loses_half_its_slots_once_and_regains_them():
    limits = Limits()
    for ticket in [limits.take("m", 1, now=0) for _ in range(6)]:
        limits.slow_down(ticket, 0, Trouble.BUSY, None, now=0.1)
        limits.in_flight -= 1
    assert limits.concurrency == 3
    assert run(Provider(10**6), (1, 1), seconds=2, limits=limits, start=1).concurrency > 6


def test_a_batch_size_grows_back_through_one_trial_at_a_time():
    ceiling = Ceiling(patience_seconds=10)
    ceiling.lower(4, now=0)
    assert [ceiling.allow(5000, now) for now in (9, 10, 10)] == [4, 8, 4]
    ceiling.lower(4, now=10)
    assert ceiling.allow(5000, now=29) == 4
    for _ in range(8):
        ceiling.served(ceiling.allow(5000, now=30))
    assert ceiling.calls == MAX_BATCH_CALLS


def test_waiting_work_goes_lowest_height_first_after_calls_with_no_height_and_new_blocks(monkeypatch):
    monkeypatch.setattr(gate, "LOOK_UP_SECONDS", 0.005)
    limits, order, queued = Limits(), [], set()
    limits.concurrency = 1
    door = gate.Gate(limits)

    def enter(heights, waiting):
        with door.admit("m", 1, FetchScope(heights, urgent=99 in heights, queued=queued), waiting.set):
            order.append(heights)

    arrivals = [range(30, 40), range(10, 20), range(0), range(0, 10), range(99, 100)]
    with ThreadPoolExecutor(5) as threads, door.admit("m", 1, FetchScope(), lambda: None):
        for heights in arrivals:
            threads.submit(enter, heights, waiting := threading.Event())
            assert waiting.wait(PATIENCE_SECONDS)
        assert queued == set(arrivals)
    assert not queued
    assert order == [range(0), range(99, 100), range(0, 10), range(10, 20), range(30, 40)]
