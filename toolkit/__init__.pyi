from . import comparison as comparison
from . import filters as filters
from . import io as io
from . import jobs as jobs
from . import metrics as metrics
from . import plot as plot
from . import retouching as retouching
from . import scaling as scaling
from .alignment import Alignment as Alignment
from .alignment import align as align
from .comparison import compare as compare
from .comparison import compare_filters as compare_filters
from .fusion import methods as methods
from .pipeline import Fusion as Fusion
from .pipeline import fuse as fuse
from .retouching import retouch as retouch

__version__: str
