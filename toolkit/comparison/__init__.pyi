from ._compare import compare as compare
from ._layouts import find_scenes as find_scenes
from ._result import Comparison as Comparison
from ._result import Problem as Problem
from ._scene import Scene as Scene
