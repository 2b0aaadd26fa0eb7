"""Figures of fusions, comparisons and filters. Each is a Matplotlib `Figure` that pyplot does not hold."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
