from ._open import open_tiled as open_tiled
from ._save import save_tiled as save_tiled
