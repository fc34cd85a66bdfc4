"""A long run through faults of every kind."""

import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import psutil

from blockweir.db.cluster import PrivateCluster
from tests.pipeline.helpers import drop_connections
from tests.pipeline.subjects import SUBJECTS, has_caught_up
from tests.support.service import COMMAND
from tests.support.store import Store
from tests.support.waiting import until

from .harness import options
from .harness.process import BenchmarkFailed

FAULT_WEIGHTS = {"reorg": 30, "node fault": 30, "node outage": 8, "dropped connections": 16, "kill -9": 10}
FAULT_WEIGHTS |= {"PostgreSQL restart": 3, "PostgreSQL crash": 3}
QUICK = ["--poll-seconds=0.05", "--reorg-check-seconds=0.2", "--restart-seconds=0.05", "--max-restart-seconds=0.5"]
# Faults pile up in between, but each has to meet a pipeline that was running shortly before.
FAULTS_BETWEEN_RECOVERIES = 3
RECOVERY_SECONDS = 120
# From the second fifth of the run to the last, this much is noise.
MAX_GROWTH = 1.15
# Timers and connections come and go.
SLACK = 5


class Instance:
    def __init__(self, arguments, log):
        self._arguments, self.log = arguments, log
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = psutil.Popen([*COMMAND, "run", *self._arguments], stdout=log, stderr=log)

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()

    def require_alive(self):
        if self.process.poll() is not None:
            raise BenchmarkFailed(f"an instance ended by itself:\n{self.log.read_text()[-2000:]}")

    def usage(self):
        process = self.process
        return process.num_threads(), process.num_fds(), process.memory_info().rss / 1e6


class Soak(ExitStack):
    def __init__(self, subject, seed):
        super().__init__()
        self.subject, self.random, self.chain = subject, random.Random(seed), subject.new_chain(seed)
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="blockweir-soak-")))
        self.cluster = self.enter_context(PrivateCluster(self.folder))
        self.store = Store(self.cluster.conninfo, "postgres")
        self.nodes = [self.enter_context(subject.new_node(self.chain)) for _ in range(2)]
        self.instances = [
            Instance([*self._arguments(node, self.store), *QUICK], self.folder / f"{node.port}.log")
            for node in self.nodes
        ]
        for instance in self.instances:
            self.callback(instance.kill)
        self._highest = self.chain.head

    def _arguments(self, node, store):
        settings = {"rpc": node.url, "db": store.dsn, "data_dir": self.folder / str(node.port), "listen": "127.0.0.1:0"}
        settings |= {"from": self.chain.first, **self.subject.settings}
        return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]

    def cause(self, fault):
        pick, chain, node = self.random, self.chain, self.random.choice(self.nodes)
        self._highest = max(self._highest, chain.mine(pick.choice([1, 1, 2, 3, 30])))
        # So that the fault meets the new blocks at any point of their way.
        time.sleep(pick.uniform(0, 0.1))
        match fault:
            case "reorg":
                depth = min(pick.choice([1, 2, 3, 8, 40]), chain.head - chain.first)
                self._highest = max(self._highest, chain.reorg(depth, depth + pick.choice([-1, 0, 1, 2])))
            case "node fault":
                node.inject(pick.choice(self.subject.faults), pick.randint(1, 4))
            case "node outage":
                node.stop()
                time.sleep(0.2)
                node.start()
            case "dropped connections":
                drop_connections(self.store)
            case "kill -9":
                # Always the same one: the other has to live long enough to show a leak.
                self.instances[1].require_alive()
                self.instances[1].kill()
                self.instances[1].start()
            case _:
                self.cluster.restart(immediate=fault == "PostgreSQL crash")

    def recover(self, *, both=False):
        def recovered():
            for instance in self.instances:
                instance.require_alive()
            alive = "select count(*) from blockweir_live_instance where head = %s"
            return has_caught_up(self.store, self.chain) and self.store.value(alive, self.chain.head) >= 1 + both

        self.chain.mine(max(0, self._highest - self.chain.head))
        until(recovered, "the instances to catch up", RECOVERY_SECONDS)

    def compare(self):
        """The number of rows, which all equal those of a fresh index."""
        with Store(self.cluster.conninfo, "fresh") as fresh, self.subject.new_node(self.chain) as node:
            arguments = [*self._arguments(node, fresh), f"--to={self.chain.head}"]
            subprocess.run([*COMMAND, "run", *arguments], capture_output=True, check=True)
            ours, expected = self.subject.rows(self.store), self.subject.rows(fresh)
        if wrong := [table for table in expected if ours[table] != expected[table]]:
            raise BenchmarkFailed(f"these tables differ from a fresh index: {', '.join(wrong)}")
        return sum(map(len, ours.values()))


@options.command
@click.option("--faults", default=200, type=click.IntRange(30))
@click.option("--seed", default=1)
@click.option("--subject", default="evm", type=click.Choice(list(SUBJECTS)))
def main(faults, seed, subject):
    """Two real processes follow one chain through hundreds of faults. No row may be wrong, and nothing may grow."""
    started, samples = time.monotonic(), []
    with Soak(SUBJECTS[subject], seed) as soak:
        plan = soak.random.choices(list(FAULT_WEIGHTS), list(FAULT_WEIGHTS.values()), k=faults)
        soak.recover(both=True)
        for number, fault in enumerate(plan, 1):
            soak.cause(fault)
            if number % FAULTS_BETWEEN_RECOVERIES == 0:
                soak.recover(both=number % (5 * FAULTS_BETWEEN_RECOVERIES) == 0)
                samples.append(soak.instances[0].usage())
        soak.recover(both=True)
        rows, undone = soak.compare(), soak.store.value("select count(*) from reorg")
        crashes = sum(instance.log.read_text().count("Traceback") for instance in soak.instances)

    click.echo(f"{faults} faults in {time.monotonic() - started:.0f} s: {dict(Counter(plan).most_common())}")
    click.echo(f"{rows:,} rows equal a fresh index, after {undone} rollbacks; {crashes} tracebacks in the logs")
    fifth, grown = max(1, len(samples) // 5), []
    for name, series in zip(("threads", "open files", "MB of memory"), zip(*samples, strict=True), strict=True):
        medians = [round(statistics.median(series[part * fifth : (part + 1) * fifth])) for part in range(5)]
        click.echo(f"{name} of the instance that is never killed, by fifth of the run: {medians}")
        if medians[-1] > MAX_GROWTH * medians[1] + SLACK:
            grown.append(name)
    if grown:
        raise BenchmarkFailed(f"not flat: {', '.join(grown)}")


if __name__ == "__main__":
    main()
