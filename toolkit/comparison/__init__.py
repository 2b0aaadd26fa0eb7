"""Fusion methods or filters side by side on a data set: tables, statistics and a report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
