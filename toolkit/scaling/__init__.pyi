from ._open import open_tiled as open_tiled
from ._open import tiled_source as tiled_source
from ._save import check_target as check_target
from ._save import save_tiled as save_tiled
from ._save import saving as saving
