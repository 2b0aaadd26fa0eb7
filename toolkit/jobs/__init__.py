"""From stacks on disk to results on disk, one at a time or as a batch."""
