"""The napari plug-in: a thin shell over `mfif.jobs` and `mfif.retouching`. It needs the ``napari`` extra."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
