from ._comparison import comparison as comparison
from ._comparison import scores as scores
from ._feature_maps import feature_maps as feature_maps
from ._filters import filters as filters
from ._fusion import fusion as fusion
from ._insets import insets as insets
