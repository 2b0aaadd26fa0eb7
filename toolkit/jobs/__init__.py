"""From stacks on disk to results on disk, one at a time or as a batch."""

from mfif.jobs._batch import Batch, Outcome
from mfif.jobs._job import MAPS, Job

__all__ = ["MAPS", "Batch", "Job", "Outcome"]
