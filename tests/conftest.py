"""Real parts for every test: one PostgreSQL for the run, and a fresh database in it for each test."""

import gc
import itertools
import os
import sys

import hypothesis
import pytest

from blockweir.app.circles_variables import KEYS, WITHOUT_MEANING
from blockweir.app.runtime import SWITCH_SECONDS
from blockweir.db.cluster import PrivateCluster
from blockweir.devnet.evm import EvmChain, EvmNode
from tests.support.service import Services
from tests.support.store import Store, free_port

# The same examples on every run, and no verdict from the clock.
hypothesis.settings.register_profile(
    "steady", derandomize=True, deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("steady")

# Most tests run the pipeline in this process, and its threads should take turns as they do in the command.
sys.setswitchinterval(SWITCH_SECONDS)


@pytest.fixture(scope="module", autouse=True)
def _short_collections():
    """As in the command. Else each restart of a round stops all threads to walk through every library of the suite."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _no_settings_from_the_environment():
    for name in list(os.environ):
        if name.startswith("BLOCKWEIR_") or name in (*KEYS, *WITHOUT_MEANING):
            del os.environ[name]


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Shared, so a test that stops or restarts a server makes its own."""
    # Without autovacuum, plans and locks are the test's own doing.
    settings = {"fsync": "off", "full_page_writes": "off", "autovacuum": "off", "max_connections": "200"}
    with PrivateCluster(tmp_path_factory.mktemp("cluster"), settings=settings, port=free_port()) as running:
        yield running


@pytest.fixture(scope="session")
def new_store(cluster):
    """Makes an empty database. Use it as a context manager, which drops it."""
    numbers = itertools.count()
    return lambda: Store(cluster.conninfo, f"test_{next(numbers)}")


@pytest.fixture
def store(new_store):
    with new_store() as fresh:
        yield fresh


@pytest.fixture
def services(store, new_store, tmp_path):
    with Services(store, new_store, tmp_path) as started:
        yield started


@pytest.fixture
def chain():
    return EvmChain.generated(blocks=60)


@pytest.fixture
def node(chain):
    with EvmNode(chain) as serving:
        yield serving
