from ._filter_panel import FilterPanel as FilterPanel
from ._fuse_panel import FusePanel as FusePanel
from ._stacks import get_reader as get_reader
from ._window import view as view
