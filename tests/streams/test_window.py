import itertools
from types import SimpleNamespace

import pytest

from blockweir.streams import window
from blockweir.streams.heights import Heights
from blockweir.streams.pace import MIB, Pace


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, cpu=0.0)
    monkeypatch.setattr(window, "time", SimpleNamespace(monotonic=lambda: clock.now, process_time=lambda: clock.cpu))
    return clock


def settled(clock, latency, cpu_per_batch, quickest=None):
    """Batches in flight, and the share of the time spent working, once a simulated load has run for a while."""
    limit, arriving = window.Window(120, SimpleNamespace(quickest_seconds=quickest or latency)), []
    for height in range(2000):
        while limit.has_room():
            heights = range(start := height + len(arriving), start + 1)
            limit.emitted(heights)
            arriving.append((clock.now + latency, heights))
        if height == 1000:
            since, cpu_then = clock.now, clock.cpu
        due, heights = arriving.pop(0)
        clock.now = max(clock.now, due) + cpu_per_batch
        clock.cpu += cpu_per_batch
        limit.finished(heights)
    return len(arriving) + 1, (clock.cpu - cpu_then) / (clock.now - since)


@pytest.mark.parametrize(("latency", "most_needed"), [(0.002, 4), (0.06, 6), (0.6, 60)])
def test_the_window_keeps_the_processor_busy_with_few_batches_to_spare(clock, latency, most_needed):
    batches, busy = settled(clock, latency, cpu_per_batch=0.02)
    assert busy > 0.99
    assert batches <= most_needed


def test_on_a_slow_node_it_opens_as_far_as_the_pools_go(clock):
    assert settled(clock, latency=30, cpu_per_batch=0.001)[0] == 120


@pytest.mark.parametrize("latency", [0.13, 0.2, 0.3])
def test_a_node_that_is_quick_with_one_block_and_slow_with_many_keeps_the_processor_busy_too(clock, latency):
    assert settled(clock, latency, cpu_per_batch=0.02, quickest=0.002)[1] > 0.85


@pytest.mark.parametrize(
    ("held_up", "queued", "grows"), [(False, 0, True), (True, 0, False), (False, 1, True), (False, 2, False)]
)
def test_an_idle_process_widens_the_window_unless_it_waits_for_credit_or_a_nodes_limits(clock, held_up, queued, grows):
    limit = window.Window(120, Pace(MIB), {range(height, height + 1) for height in range(queued)})
    for height in range(window.FEWEST_BATCHES):
        limit.emitted(range(height, height + 1))
    if held_up:
        limit.held_up()
    clock.now += 15
    assert limit.has_room() == grows


@pytest.mark.parametrize(
    ("spell", "grows"),
    [
        pytest.param([(0.1, 0.5)] * 20, False, id="half speed for 2 s"),
        pytest.param([(0.1, 0.5)] * 50, True, id="half speed for 5 s"),
        pytest.param([(15, 0), (0.1, 0.9)], False, id="the source waits for a lock"),
        pytest.param([(0.5, 0)] * 4, True, id="the source polls and nothing else happens"),
    ],
)
def test_only_lasting_idleness_widens_the_window(clock, spell, grows):
    limit, in_flight, sizes = window.Window(120, SimpleNamespace(quickest_seconds=0.002)), [], []
    heights = (range(height, height + 1) for height in itertools.count())
    for seconds, share in [(0.1, 0.9)] * 20 + spell:
        while limit.has_room():
            in_flight.append(next(heights))
            limit.emitted(in_flight[-1])
        sizes.append(len(in_flight))
        clock.now += seconds
        clock.cpu += seconds * share
        limit.finished(in_flight.pop(0))
    assert (sizes[-1] > sizes[19]) == grows


def test_a_process_that_is_busy_with_its_first_batches_keeps_the_window(clock):
    limit = window.Window(120, Pace(MIB))
    for height in range(window.FEWEST_BATCHES):
        limit.emitted(range(height, height + 1))
    clock.now, clock.cpu = 0.5, 0.45
    assert not limit.has_room()


def test_a_window_that_is_wider_than_the_credit_narrows_again(clock):
    limit, in_flight = window.Window(120, SimpleNamespace(quickest_seconds=0.002)), []
    heights = (range(height, height + 1) for height in itertools.count())

    def fill_the_credit():
        while limit.has_room():
            if len(in_flight) == 10:
                limit.held_up()
                return
            in_flight.append(next(heights))
            limit.emitted(in_flight[-1])

    for _ in range(3):
        fill_the_credit()
        clock.now += 1
    assert len(in_flight) == 10
    while clock.now < 2 * window.HOLD_SECONDS:
        clock.now, clock.cpu = clock.now + 0.1, clock.cpu + 0.1
        limit.finished(in_flight.pop(0))
        fill_the_credit()
    assert len(in_flight) == window.FEWEST_BATCHES


def test_a_batch_that_was_given_up_frees_its_place(clock):
    limit = window.Window(1, Pace(MIB))
    limit.emitted(range(5, 9))
    assert not limit.has_room()
    limit.given_up(Heights.between(5, 8))
    assert limit.has_room()
