from ._registry import Fused as Fused
from ._registry import Method as Method
from ._registry import Reach as Reach
from ._registry import Request as Request
from ._registry import Workspace as Workspace
from ._registry import find_method as find_method
from ._registry import methods as methods
from ._ynet import network_on_pair as network_on_pair
