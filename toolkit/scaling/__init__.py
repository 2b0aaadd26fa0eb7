"""Work beyond one machine's memory, on Dask: huge planes tile by tile, and many stacks at once."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
