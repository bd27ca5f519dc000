"""The per-galaxy models, as a selector stores them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tomobin.binning.coverage import COVERAGE, spectra_weights
from tomobin.binning.edges import bin_index
from tomobin.binning.estimates import Column, Estimates
from tomobin.errors import InputError
from tomobin.photoz.classifiers import MisclassificationClassifier, OutlierClassifier
from tomobin.photoz.density import RedshiftDensity
from tomobin.photoz.features import classifier_features, forest_features, network_features
from tomobin.photoz.forest import BinForest, Forest

Z_PHOT = Column("photoz")
"""The photo-z of the paper's methods: the forest's, or the user's own."""
NETWORK_Z, NETWORK_SCORE = Column("network", 0), Column("network", 1)


@dataclass(frozen=True)
class ForestPhotoz:
    """z_phot, its error and z_conf."""

    forest: Forest
    triplets: bool

    def estimate(self, galaxies: Estimates) -> NDArray[np.float32]:
        return self.forest.predict(forest_features(galaxies.catalog, triplets=self.triplets))


@dataclass(frozen=True)
class OwnPhotoz:
    """The first `outputs` of the user's z_phot, error and confidence."""

    outputs: int

    def estimate(self, galaxies: Estimates) -> NDArray[np.float32]:
        own = galaxies.catalog.own_photoz
        if own is None or own.shape[1] < self.outputs:
            needed = ", ".join(("z_phot", "z_sigma", "z_conf")[: self.outputs])
            raise InputError(
                f"This method was built on your own photo-z ({needed}), which "
                f"{galaxies.catalog.provenance.name} lacks. Map those columns, or pass --photoz."
            )
        return own[:, : self.outputs]


@dataclass(frozen=True)
class NetworkPhotoz:
    """The peak of each galaxy's redshift PDF, and the probability near it."""

    density: RedshiftDensity

    def estimate(self, galaxies: Estimates) -> NDArray[np.float32]:
        return self.density.peak(network_features(galaxies.catalog))


@dataclass(frozen=True)
class ReweightedPhotoz(NetworkPhotoz):
    """The same peak, with a score for an n(z) that rests on reweighted spectra.

    A galaxy adds to the variance of its bin's estimated mean redshift as its own variance times
    the weight of the spectra that stand for it. The score is the inverse of that.
    """

    def estimate(self, galaxies: Estimates) -> NDArray[np.float32]:
        outputs = self.density.peak_and_variance(network_features(galaxies.catalog))
        outputs[:, 1] = 1 / (outputs[:, 1] * spectra_weights(galaxies[COVERAGE]) + 1e-12)
        return outputs


def classifier_inputs(galaxies: Estimates) -> NDArray[np.float32]:
    return classifier_features(galaxies.catalog, galaxies.outputs(Z_PHOT.model))


@dataclass(frozen=True)
class OutlierScore:
    """The confidence that z_phot is accurate."""

    classifier: OutlierClassifier

    def estimate(self, galaxies: Estimates) -> NDArray[np.float32]:
        return self.classifier.confidence(classifier_inputs(galaxies))


@dataclass(frozen=True)
class MisclassificationScore:
    """The confidence that z_phot is in the right bin."""

    classifier: MisclassificationClassifier
    edges: NDArray[np.float64]

    def estimate(self, galaxies: Estimates) -> NDArray[np.float32]:
        bins = bin_index(galaxies[Z_PHOT], self.edges)
        return self.classifier.confidence(classifier_inputs(galaxies), bins)


@dataclass(frozen=True)
class FunBinsPhotoz:
    """The centre of the bin that the classifier votes for."""

    forest: BinForest
    edges: NDArray[np.float64]

    def estimate(self, galaxies: Estimates) -> NDArray[np.float32]:
        centres = ((self.edges[:-1] + self.edges[1:]) / 2).astype(np.float32)
        return centres[self.forest.predict(forest_features(galaxies.catalog))]


@dataclass(frozen=True)
class MagLimMargin:
    """The magnitudes by which a galaxy is inside the DES cut, 17.5 < i < 4 z_phot + 18."""

    def estimate(self, galaxies: Estimates) -> NDArray[np.float32]:
        mag_i = galaxies.catalog.mag_i
        return np.minimum(mag_i - 17.5, 4 * galaxies[Z_PHOT] + 18 - mag_i)
