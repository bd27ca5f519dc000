"""The part of a forecast that no binning changes."""

import numpy as np
from scipy.sparse import csr_array

from tomobin.errors import InputError
from tomobin.forecast import cosmology, shapes
from tomobin.forecast.bands import bands
from tomobin.forecast.kernels import Lensing, Sample, source_blocks
from tomobin.forecast.nz import CELL_WIDTH, Z_CENTRES, Z_MAX, Array
from tomobin.forecast.samples import source_nz
from tomobin.forecast.survey import SKY_DEG2, Survey
from tomobin.forecast.tables import tabulate


class Model:
    """Multipoles, tables, the lenses' bias and smoothing, and any separate sources."""

    def __init__(
        self, survey: Survey, *, bands_per_e_fold: int, subcells: int, step_scale: float
    ) -> None:
        self.survey = survey
        fiducial, bias = survey.cosmology, survey.bias
        farthest = float(cosmology.comoving_distance(fiducial, np.array(Z_MAX)))
        self.bands = bands(survey.spectra, farthest, per_e_fold=bands_per_e_fold)
        self.ell = ell = self.bands.ell
        self.modes = (2 * ell + 1) * self.bands.width * survey.area_deg2 / SKY_DEG2
        self.shear_factor = np.sqrt((ell - 1) * ell * (ell + 1) * (ell + 2)) / (ell + 0.5) ** 2
        self.tables = tables = tabulate(
            fiducial,
            survey.halofit,
            tuple(ell),
            bias_moves=bias.model == "inverse-growth" and not bias.per_bin,
            subcells=subcells,
            step_scale=step_scale,
        )
        growth = cosmology.growth if bias.model == "inverse-growth" else cosmology.early_growth
        self._bias = bias.amplitude / growth(fiducial, tables.z)
        self.lensing = Lensing(tables, survey.sources.alignment)
        self.smoothing = _smoothing(tables.z, survey.nz_smoothing)
        self.unsmoothing = self.smoothing.T.tocsr()
        self.sources = self.source_blocks = None
        if survey.sources.kind != "lenses":
            nz = source_nz(survey.sources)
            p = shapes.normalised(np.repeat(nz, subcells, axis=1))[0]
            self.sources = Sample(list(range(len(nz))), tables.z, p, nz.sum(axis=1))
            self.source_blocks = source_blocks(
                survey, tables, self.lensing, self.sources, with_shifts=False
            )

    def bias(self, labels: list[int], n_bins: int) -> Array:
        """The bias of the lens bins `labels`, in a shape that multiplies their p."""
        per_bin = self.survey.bias.per_bin
        if per_bin and len(per_bin) != n_bins:
            raise InputError(
                f"survey.bias.per_bin has {len(per_bin)} values for {n_bins} bins. Give one each."
            )
        return np.array(per_bin)[labels, None] if per_bin else self._bias


def _smoothing(z: Array, width: float) -> csr_array:
    """The matrix (n_z, 512) that spreads each cell's galaxies over the cells centred on `z`."""
    offsets = np.abs(z[:, None] - Z_CENTRES)
    if width < CELL_WIDTH / 8:
        return csr_array((offsets < CELL_WIDTH / 2).astype(np.float64))
    rows, columns = np.nonzero(offsets < 5.5 * width)
    values = np.exp(-0.5 * (offsets[rows, columns] / width) ** 2)
    return csr_array((values, (rows, columns)), shape=offsets.shape)
