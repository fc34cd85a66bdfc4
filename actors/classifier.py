"""Sorts a batch's contents by what they are."""

from ..streams.batch import Batch
from ..streams.computing import computing
from .stage import Stage


class ClassifierActor(Stage):
    @computing()
    def handle(self, message: Batch) -> None:
        self.round.router.tell(message.holding(self.job.chain.classify(message.content, message.order.parts)))
