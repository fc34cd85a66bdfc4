"""Hands a classified batch to each extractor, and gathers their rows."""

from ..db.rows import encode_batch
from ..streams.batch import Batch, Extracted
from ..streams.computing import computing
from .stage import Stage


class ExtractorRouter(Stage):
    @computing()
    def handle(self, message: Batch) -> None:
        encoded = encode_batch(self.job.chain, message.content, message.order)
        batch = message.holding(encoded, encoded.size)
        self.round.credit.correct(batch.heights, batch.size)
        # Before the writer has it, so that the source never hears of its import first.
        self.round.source.tell(Extracted(batch.heights))
        self.round.writer.tell(batch)
