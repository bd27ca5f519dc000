"""What should worry a user about a study's best bins."""

from itertools import pairwise

import numpy as np

from tomobin.binning.options import BASELINE
from tomobin.study.results import Results

BIAS_SIGMAS = 1.0
DEPTH_CHANGE = 0.03
OUTLIER_SHARE = 0.15
TUNE_SIGMAS = 3.0
NOISE_INFLATION = 0.1


def cautions(results: Results, resampled_fom: float) -> list[str]:
    """Plain sentences, the gravest first.

    `resampled_fom` is the best method's mean score over bootstrap resamples. Resampling doubles
    the variance of the n(z), so its excess over the score shows what the noise itself adds.
    """
    best, sample, found = results.methods[results.best], results.sample, []
    realistic = best.presets[results.realistic_preset]
    if sample.nz_source == "spectra":
        found.append(
            "Every n(z) and score rests on reweighted spectra. It cannot reveal redshifts that "
            f"the spectra miss at a given colour. {sample.uncovered:,} of {sample.rows:,} "
            "galaxies lie outside their coverage and are unassigned."
        )
    if resampled_fom > (1 + NOISE_INFLATION) * best.fom > 0:
        found.append(
            f"The scores are too high: {sample.test:,} test galaxies give a ragged n(z), which the "
            "forecast takes for structure. Resampling them adds another "
            f"{resampled_fom / best.fom - 1:.0%}. Use a larger catalogue."
        )
    if (bias := best.parameter_bias) and bias.sigmas > BIAS_SIGMAS:
        found.append(
            f"With its n(z) taken from the spectra alone, (w0, wa) would be off by "
            f"{bias.sigmas:.1f} sigma under {results.realistic_preset}. These bins need a "
            "better n(z) calibration than the training sample gives."
        )
    if bias and bias.bins_without_spectra:
        bins = ", ".join(map(str, bias.bins_without_spectra))
        found.append(f"No training galaxy falls in these bins: {bins}.")
    if (
        results.preset != results.realistic_preset
        and not results.objective.endswith("_ww")  # the realistic presets' sources are fixed
        and best.gain - 1 > 2 * (realistic.gain - 1) + best.gain_error
    ):
        found.append(
            f"The {results.preset} preset takes galaxy bias and n(z) as known. Under "
            f"{results.realistic_preset} the gain is {realistic.gain_text}, not {best.gain_text}. "
            f"For a real analysis, run with --preset {results.realistic_preset}."
        )
    if best.collects:
        found.append(
            f"Bin {results.bins - 1} also collects the galaxies that the others reject. Its n(z) "
            "is broad, and it is no lens bin in the usual sense."
        )
    elif best.outlier_fraction > OUTLIER_SHARE:
        found.append(f"{best.outlier_fraction:.0%} of the assigned galaxies are photo-z outliers.")
    means = [z for z in best.mean_z[: results.bins - best.collects] if z is not None]
    if any(later < earlier for earlier, later in pairwise(means)):
        found.append("The bins' mean redshifts are out of order, because of photo-z outliers.")
    if empty := [str(index) for index, count in enumerate(best.counts) if not count]:
        found.append(f"These bins are empty: {', '.join(empty)}.")
    if best.depth:
        change, error = (
            np.nan_to_num(np.array(values, dtype=float))
            for values in (best.depth.density_change, best.depth.density_error)
        )
        worst = int((np.abs(change) - 2 * error).argmax())
        if abs(change[worst]) > max(DEPTH_CHANGE, 2 * error[worst]):
            found.append(
                f"The density of bin {worst} changes by {change[worst]:+.0%} where the photometry "
                "is 0.1 mag shallower, so uneven depth will print false clustering."
            )
    rivals = {n: m for n, m in results.methods.items() if not (m.yardstick or m.ruled_out)}
    other = max(rivals, key=lambda name: rivals[name].fom_other_halofit or 0.0)
    lead = (rivals[other].fom_other_halofit or 0.0) / (best.fom_other_halofit or np.inf) - 1
    if lead * best.gain > max(best.gain_error, rivals[other].gain_error):
        found.append(f"Under the other halofit convention {other} leads, by {lead:.1%}.")
    if results.best != BASELINE and best.gain - 1 <= best.gain_error:
        found.append(f"On the test split {results.best} is no better than {BASELINE}.")
    if best.fom_tune - best.fom > TUNE_SIGMAS * np.sqrt(2) * best.fom_error:
        found.append(
            f"The bins score {best.fom_tune / best.fom - 1:.0%} higher on the galaxies that they "
            "were tuned on. A larger catalogue would give better bins."
        )
    survey = results.surveys[results.preset]
    if survey.density_assumed:
        found.append(
            f"The density, {survey.density_arcmin2:.3g} galaxies per arcmin2, was assumed. Give "
            "--catalog-area to use the catalogue's own."
        )
    return found
