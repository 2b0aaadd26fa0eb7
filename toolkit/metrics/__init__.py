"""Quality metrics for fused images, as the field's MATLAB toolboxes compute them."""

from mfif.metrics._features import fmi
from mfif.metrics._gradient import l_abf, n_abf, q_abf, q_g, q_m, q_sf
from mfif.metrics._information import ce, mi, q_mi, q_ncie, q_te, scd
from mfif.metrics._perceptual import q_cb, q_cv, vif_sum, viff
from mfif.metrics._phase import q_p
from mfif.metrics._statistics import ag, ei, en, sd, sf
from mfif.metrics._structure import mef_ssim, q_c, q_e, q_s, q_w, q_y, ssim_sum
from mfif.metrics._truth import psnr, ssim
from mfif.metrics.scoring import Metric, describe, evaluate, names

__all__ = [
    "Metric", "ag", "ce", "describe", "ei", "en", "evaluate", "fmi", "l_abf", "mef_ssim", "mi", "n_abf",
    "names", "psnr", "q_abf", "q_c", "q_cb", "q_cv", "q_e", "q_g", "q_m", "q_mi", "q_ncie", "q_p", "q_s",
    "q_sf", "q_te", "q_w", "q_y", "scd", "sd", "sf", "ssim", "ssim_sum", "vif_sum", "viff",
]  # fmt: skip
