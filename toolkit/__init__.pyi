from . import comparison as comparison
from . import filters as filters
from . import io as io
from . import metrics as metrics
from . import plot as plot
from . import scaling as scaling
from .alignment import Alignment as Alignment
from .alignment import align as align
from .comparison import compare as compare
from .fusion import Fusion as Fusion
from .fusion import fuse as fuse
from .fusion import methods as methods

__version__: str
