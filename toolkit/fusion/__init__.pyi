from ._fuse import fuse as fuse
from ._registry import methods as methods
from ._result import Fusion as Fusion
