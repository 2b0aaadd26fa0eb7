"""Edge-preserving filters, under one calling convention."""

import lazy_loader

# The stub is the registry: the command line, the `ep` method and the standard tests read `__all__`.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
