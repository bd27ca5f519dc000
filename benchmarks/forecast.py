"""Time the forecast, and set its figures beside the SRD's and the Challenge's.

    python benchmarks/forecast.py [--reference FOLDER]

FOLDER holds challenge_cases.csv, challenge_scores.json and srd_y1_clustering.txt.
"""

import argparse
import json
import subprocess
import sys
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from tomobin.forecast import srd
from tomobin.forecast.engine import Forecast
from tomobin.forecast.nz import binned_counts
from tomobin.forecast.samples import scattered_bins, smail_nz
from tomobin.forecast.survey import PRESETS, preset

METRIC = "FOM_DETF_3x2"
COLD_START = """
import numpy
from tomobin.forecast.engine import Forecast
from tomobin.forecast.survey import preset
Forecast(preset("challenge")).scores(numpy.eye(12, 512, 40))
"""


def timings() -> None:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", COLD_START], check=True)
    print(f"New process, imports, tables and nine scores: {time.perf_counter() - start:.2f} s\n")
    print(f"{METRIC}, median ms on one thread\n{'preset':10} bins  score  with gradient")
    for name in PRESETS:
        forecast = Forecast(preset(name))
        parent = smail_nz(0.28, 0.9) * forecast.survey.density_arcmin2
        for n_bins in (5, 12, 20):
            nz = scattered_bins(parent, np.linspace(0, 2, n_bins + 1), 0.03)
            alone, both = (
                1e3 * np.median(timeit.repeat(partial(call, nz, METRIC), number=1, repeat=100))
                for call in (forecast.score, forecast.score_and_gradient)
            )
            print(f"{name:10} {n_bins:4} {alone:6.2f} {both:14.2f}")


def against_srd() -> None:
    print("\nThe SRD's bins: published, with the SRD's settings (ratio), with the preset's")
    for name, published in srd.PUBLISHED.items():
        nz = srd.lens_nz(name)
        own, default = (Forecast(s).scores(nz, published) for s in (srd.survey(name), preset(name)))
        for metric, value in published.items():
            print(
                f"{name:9} {metric:13} {value:5.1f} {own[metric]:6.1f} "
                f"({own[metric] / value:.2f}) {default[metric]:6.1f}"
            )


def against_references(folder: Path) -> None:
    print("\nDifferences from the Challenge's code")
    cases = np.genfromtxt(folder / "challenge_cases.csv", delimiter=",", names=True)
    forecast = Forecast(preset("challenge"))
    for case, theirs in json.loads((folder / "challenge_scores.json").read_text()).items():
        counts = binned_counts(cases[case], cases["redshift"], int(cases[case].max()) + 1)
        for metric, value in forecast.scores(counts * 20 / len(cases), theirs).items():
            print(f"{case:10} {metric:13} {value / theirs[metric] - 1:+.1%}")
    _, spectra = Forecast(srd.survey("lsst-y1")).spectra(srd.lens_nz("lsst-y1"))
    theirs = np.loadtxt(folder / "srd_y1_clustering.txt")[:, 1].reshape(5, 20)
    bins, bands = np.nonzero(theirs)
    worst = np.abs(spectra[bands, bins, bins] / theirs[bins, bands] - 1).max()
    print(f"Largest difference from the SRD's Y1 clustering spectra: {worst:.2%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        timings()
        against_srd()
        if arguments.reference:
            against_references(arguments.reference)
