"""A round is one life of the pipeline. It ends for all actors when any of them fails."""

import threading
import uuid
import weakref
from dataclasses import dataclass
from typing import Any

import pykka

from ..db.connection import Database, Session
from ..streams.batch import Batch
from ..streams.chain import Chain
from ..streams.credit import Credit
from ..streams.monitor import Monitor
from ..streams.options import PipelineOptions
from ..streams.pace import MIB, Pace
from ..streams.scope import FetchScope
from ..streams.sources import Span

Ref = pykka.ActorRef[Any]


@dataclass(frozen=True)
class Job:
    """What outlives rounds."""

    chain: Chain
    database: Database
    span: Span
    options: PipelineOptions
    monitor: Monitor
    pace: Pace
    load_only: bool = False
    """A worker's job: it ends with the bulk load, and leaves indexes, projections and the head to its parent."""


class Round:
    # The supervisor fills these in before the first message is sent.
    source: Ref
    downloads: Ref
    receipts: Ref
    classifier: Ref
    router: Ref
    writer: Ref
    importer: Ref
    watcher: Ref
    index_builder: Ref

    def __init__(self, job: Job) -> None:
        self.job = job
        self.instance = uuid.uuid4()
        self.credit = Credit(job.options.buffer_mb * MIB)
        self.queued: set[range] = set()
        """The batches that a node's limits keep waiting."""
        self.ended = threading.Event()
        self.push_waits = threading.Lock()
        """Held while a push is in the source's inbox."""
        self.failure: BaseException | None = None
        self._sessions: weakref.WeakSet[Session] = weakref.WeakSet()
        self._lock = threading.Lock()

    def scope(self, batch: Batch | None = None) -> FetchScope:
        """Only a batch has a byte limit, since only a batch can be split."""
        if batch is None:
            return FetchScope(cancelled=self.ended)
        limit = self.job.pace.byte_limit(len(batch.heights))
        return FetchScope(
            batch.heights, self.ended, limit, urgent=batch.order.live, queued=self.queued, bytes_read=batch.size
        )

    def session(self) -> Session:
        """A connection that is cut when the round ends, so that no actor stays stuck on the database."""
        session = self.job.database.session()
        with self._lock:
            self._sessions.add(session)
            if self.ended.is_set():
                session.abort()
        return session

    def end(self, failure: BaseException | None = None) -> None:
        """With no failure, the job is done. The first reason counts; the failures that follow are only its echo."""
        with self._lock:
            if not self.ended.is_set():
                self.failure = failure
                self.ended.set()

    def cut_sessions(self) -> None:
        with self._lock:
            sessions = list(self._sessions)
        for session in sessions:
            session.abort()
