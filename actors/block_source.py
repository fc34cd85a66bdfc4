"""Emits batches of the lowest missing heights, against credit: in bulk, on an interval, or live on a push."""

import time

from ..db.leasing import Survey, survey
from ..streams.batch import Batch, CaughtUp, CreditReturned, Extracted, Order, Pushed, Released, Wake
from ..streams.chain import Head
from ..streams.heights import Heights
from ..streams.monitor import Position
from ..streams.sources import SourceSwitch
from ..streams.window import Window
from .round import Round
from .stage import Stage

# A lease covers this many batches beyond those in flight: few trips to the database, yet an even split at the end.
LEASED_BATCHES = 16
# In bulk the head matters only for the lag, and a provider counts every call.
BULK_HEAD_SECONDS = 10.0


class BlockSourceActor(Stage):
    """Its first message comes once the ReorgWatcher has checked the stored tip."""

    def __init__(self, round_: Round) -> None:
        super().__init__(round_)
        self._switch = SourceSwitch(self.job.span, self.job.options.bulk_threshold)
        workers = self.job.options.download_workers + self.job.options.receipt_workers
        self._window = Window(workers, self.job.pace, round_.queued)
        self._head: Head | None = None
        self._head_due_at = 0.0
        self._survey: Survey | None = None
        self._backlog = Heights()
        self._news = Heights()
        self._in_flight = Heights()
        self._undone = Heights()
        self._reported: CaughtUp | None = None

    def handle(self, message: Wake | CreditReturned | Extracted | Released) -> None:
        if isinstance(message, Pushed):
            self.round.push_waits.release()
        if self._head is None and isinstance(message, Wake):
            return
        if isinstance(message, Released):
            self._in_flight -= message.heights
            self._window.given_up(message.heights)
        elif isinstance(message, Extracted):
            self._window.finished(message.heights)
        before = self._head
        if before is None or isinstance(message, Wake):
            self._poll()
        replaced = isinstance(message, Pushed) and self._head == before and self._has_the_head()
        if replaced or (before and self._head and self._head.outweighs_from_below(before)):
            # A new head that is no higher breaks no link, so only a comparison shows it.
            self.round.watcher.tell(Wake())
        # A look takes several trips to the database, so a bulk load with work in hand leaves it to the next poll.
        if isinstance(message, Wake) or (isinstance(message, Released) and not self._backlog):
            self._look()
        self._emit()

    def _has_the_head(self) -> bool:
        position = self.job.monitor.position
        return not position.wanted or position.wanted.last in position.stored

    def _poll(self) -> None:
        metrics, in_bulk = self.job.monitor.metrics, self._survey is not None and not self._survey.at_head
        if not in_bulk or time.monotonic() >= self._head_due_at:
            head = self.job.chain.head(self.round.scope())
            if self._head is None:
                metrics.last_block.labels("at_round_start_live").set(head.latest)
            else:
                metrics.blocks.labels("known").inc(max(0, head.latest - self._head.latest))
            self._head, self._head_due_at = head, time.monotonic() + BULK_HEAD_SECONDS
        self.alarm.set(self.job.options.poll_seconds)

    def _look(self) -> None:
        assert self._head is not None
        job, before = self.job, self._survey
        self._survey = seen = survey(
            self.session, self.round.instance, job.chain.parts, self._switch, self._head, self._in_flight,
            LEASED_BATCHES * job.pace.batch_blocks,
        )  # fmt: skip
        self._backlog, self._news, stored = seen.work, seen.news, seen.progress.complete
        if before:
            self._undone = (self._undone | before.progress.complete) - stored
        elif stored:
            job.monitor.metrics.last_block.labels("at_round_start_imported").set(stored.last)
        source = self._source_name(live=not seen.bulk)
        position = Position(
            seen.progress.phase, source, self._head.latest, seen.wanted, stored, seen.tip_time, seen.projections
        )
        job.monitor.looked(position)

        if seen.bulk:
            self._reported = None
        elif job.load_only:
            self.round.end()
        elif not position.missing and not self._in_flight and self._may_settle(seen):
            caught_up = CaughtUp(job.span.ends_by(self._head.settled), seen.progress.epoch)
            if caught_up != self._reported:
                self._reported = caught_up
                self.round.importer.tell(caught_up)

    def _may_settle(self, seen: Survey) -> bool:
        # A node that has not reached our first block may just be syncing, with the large load still to come.
        assert self._head is not None
        return bool(seen.wanted) or self._head.latest + self.job.options.bulk_threshold >= self.job.span.first

    def _emit(self) -> None:
        while self._news or (self._backlog and self._window.has_room()):
            assert self._survey is not None
            pace, progress, live = self.job.pace, self._survey.progress, bool(self._news)
            heights = (self._news or self._backlog).runs[0][: pace.batch_blocks]
            if not self.round.credit.reserve(heights, pace.estimate(len(heights))):
                self._window.held_up()
                return
            order = Order(progress.parts_lacking(heights), progress.epoch, live)
            self.round.downloads.tell(Batch(heights, order, time.monotonic()))
            self._window.emitted(heights)
            self._count(heights, progress.complete, self._source_name(live))
            self._in_flight |= Heights([heights])
            self._backlog, self._news = self._backlog - self._in_flight, Heights()
            if not live and not self._backlog:
                self._look()

    def _source_name(self, live: bool) -> str:
        return "bulk" if not live else "live" if self.job.monitor.pushed() else "interval"

    def _count(self, heights: range, stored: Heights, source: str) -> None:
        if heights[0] in self._undone:
            source = "reorg"
        elif heights[0] - 1 in stored and heights[-1] + 1 in stored:
            source = "gap"
        metrics = self.job.monitor.metrics
        metrics.emitted.labels(source).inc(len(heights))
        metrics.batches.labels("started").inc()
        metrics.last_block.labels("from_source").set(heights[-1])
