"""The radial kernel of each tracer, and how every parameter changes it.

Tracers are numbered lenses first, then sources.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from tomobin.forecast import shapes
from tomobin.forecast.nz import Array
from tomobin.forecast.shapes import Pullback, Traced
from tomobin.forecast.survey import Survey
from tomobin.forecast.tables import GEOMETRY, PARAMETERS, Tables

_ALIGNMENT_PIVOT = 0.62
_ALIGNMENT_BREAK = 0.75

Template = Callable[["Sample"], Traced]
# Errors in a lens bin's n(z), as name: (its prior among the Nuisances, the change in p).
# The core and the outliers move apart, or else well-measured outliers would calibrate the core.
_LENS_TEMPLATES: dict[str, tuple[str, Template]] = {
    "lens_shift": ("lens_shift", lambda s: shapes.shift(s.p, s.z)),
    "lens_width": ("lens_width", lambda s: shapes.stretch(s.parts.core, s.z)),
    "lens_low_outliers": ("lens_outliers", lambda s: shapes.swell(s.parts.low, s.p)),
    "lens_high_outliers": ("lens_outliers", lambda s: shapes.swell(s.parts.high, s.p)),
    "lens_low_outlier_shift": ("lens_outlier_shift", lambda s: shapes.drift(s.parts.low, s.z)),
    "lens_high_outlier_shift": ("lens_outlier_shift", lambda s: shapes.drift(s.parts.high, s.z)),
}


@dataclass(frozen=True)
class Sample:
    """The non-empty bins of the lenses or of the sources."""

    labels: list[int]
    z: Array  # (n_z,)
    p: Array  # (n_bins, n_z), the share of the bin's galaxies in each cell
    density_arcmin2: Array  # (n_bins,)

    @cached_property
    def parts(self) -> shapes.Parts:
        return shapes.split(self.p, self.z)


@dataclass(frozen=True)
class Block:
    """Kernels, or one kind of derivative of them, for every lens or for every source."""

    values: Array  # (n_bins, n_z)
    pullback: Pullback  # to the sample's p
    of_sources: bool
    parameters: tuple[str, ...] = ()  # for a derivative, the parameter of each row
    prior: float = 0.0


class Lensing:
    """The linear maps from a source bin's p to its kernel and to that kernel's derivatives.

    With S[x] the sum of x over a cell and all farther ones, the kernel is
    flat S[p] - outer S[p / chi] + local p.
    """

    def __init__(self, tables: Tables, amplitude: float) -> None:
        chi, dchi = tables.chi[0], tables.chi[1:]
        self._inner = np.vstack([1 / chi, -dchi / chi**2])
        self._flat = tables.lensing
        self._outer = tables.lensing * chi
        self._outer[1:] += tables.lensing[0] * dchi
        self._local = amplitude * tables.alignment

    def kernel(self, p: Array) -> Traced:
        """The kernel alone."""
        return next(self.kernel_and_derivatives(p))

    def kernel_and_derivatives(self, p: Array) -> Iterator[Traced]:
        """The kernel, then its derivative by each of GEOMETRY."""
        farther, weighted = shapes.sum_beyond(p), shapes.sum_beyond(p * self._inner[0])
        for order, local in enumerate(self._local):
            values = self._flat[order] * farther - self._outer[order] * weighted + local * p
            if order:
                values -= self._outer[0] * shapes.sum_beyond(p * self._inner[order])
            yield values, partial(self._pullback, order)

    def _pullback(self, order: int, bar: Array) -> Array:
        p_bar = np.cumsum(self._flat[order] * bar, axis=1) + self._local[order] * bar
        p_bar -= self._inner[0] * np.cumsum(self._outer[order] * bar, axis=1)
        if order:
            p_bar -= self._inner[order] * np.cumsum(self._outer[0] * bar, axis=1)
        return p_bar


def _chain(first: Pullback, then: Pullback) -> Pullback:
    return lambda bar: then(first(bar))


def _scaled(p: Array, factor: Array | float) -> Traced:
    return p * factor, lambda bar: bar * factor


def _names(name: str, sample: Sample) -> tuple[str, ...]:
    return tuple(f"{name}[{label}]" for label in sample.labels)


def _nz_blocks(
    sample: Sample,
    templates: dict[str, tuple[float, Template]],
    to_kernel: Callable[[Array], Traced],
    *,
    of_sources: bool,
) -> list[Block]:
    blocks = []
    for name, (prior, template) in templates.items():
        change, pull_change = template(sample)
        values, pull_kernel = to_kernel(change)
        pullback = _chain(pull_kernel, pull_change)
        blocks.append(Block(values, pullback, of_sources, _names(name, sample), prior))
    return blocks


def _lens_templates(survey: Survey, with_shifts: bool) -> dict[str, tuple[float, Template]]:
    return {
        name: (prior, template)
        for name, (setting, template) in _LENS_TEMPLATES.items()
        if (prior := getattr(survey.nuisances, setting)) or (with_shifts and name == "lens_shift")
    }


def lens_blocks(survey: Survey, bias: Array, lenses: Sample, *, with_shifts: bool) -> list[Block]:
    """The lenses' kernels, then their derivatives. `with_shifts` keeps shifts that are fixed."""
    to_kernel = partial(_scaled, factor=bias)
    blocks = [Block(*to_kernel(lenses.p), False)]
    if prior := survey.nuisances.lens_bias:
        blocks.append(Block(*_scaled(lenses.p, 1.0), False, _names("lens_bias", lenses), prior))
    templates = _lens_templates(survey, with_shifts)
    return blocks + _nz_blocks(lenses, templates, to_kernel, of_sources=False)


def source_blocks(
    survey: Survey, tables: Tables, lensing: Lensing, sources: Sample, *, with_shifts: bool
) -> list[Block]:
    """The sources' kernels, then their derivatives.

    Sources that are the lenses share the lenses' n(z) nuisances.
    """
    p, n, priors = sources.p, len(sources.labels), survey.nuisances
    kernel, *derivatives = lensing.kernel_and_derivatives(p)
    blocks = [Block(*kernel, True)]
    for name, derivative in zip(GEOMETRY, derivatives, strict=True):
        blocks.append(Block(*derivative, True, (name,) * n))
    if prior := priors.shear_calibration:
        blocks.append(Block(*kernel, True, _names("shear_calibration", sources), prior))
    for name, factor in (
        ("alignment_amplitude", 1.0),
        ("alignment_slope", np.log((1 + tables.z) / (1 + _ALIGNMENT_PIVOT))),
        ("alignment_high_z_slope", np.log((1 + tables.z) / (1 + _ALIGNMENT_BREAK)).clip(0)),
    ):
        if prior := getattr(priors, name):
            blocks.append(
                Block(*_scaled(p, factor * tables.alignment[0]), True, (name,) * n, prior)
            )
    templates = _lens_templates(survey, with_shifts) if survey.sources.kind == "lenses" else {}
    if priors.source_shift:
        templates["source_shift"] = (priors.source_shift, lambda s: shapes.shift(s.p, s.z))
    return blocks + _nz_blocks(sources, templates, lensing.kernel, of_sources=True)


class Kernels:
    """Blocks stacked into arrays. Each row of `changes` is one tracer's change by one parameter."""

    def __init__(self, survey: Survey, blocks: list[Block]) -> None:
        self._fiducial = [block for block in blocks if not block.parameters]
        self._derivatives = [block for block in blocks if block.parameters]
        self.values = np.concatenate([block.values for block in self._fiducial])
        self.n_lenses = sum(len(block.values) for block in self._fiducial if not block.of_sources)
        self.changes = np.concatenate([self.values[:0], *(b.values for b in self._derivatives)])

        self.priors: dict[str, float] = {name: getattr(survey.priors, name) for name in PARAMETERS}
        names, tracers = [], []
        for block in self._derivatives:
            for row, name in enumerate(block.parameters):
                self.priors.setdefault(name, block.prior)
                names.append(name)
                tracers.append(row + self.n_lenses * block.of_sources)
        index = {name: position for position, name in enumerate(self.priors)}
        self.parameter = np.array([index[name] for name in names], dtype=np.intp)
        self.tracer = np.array(tracers, dtype=np.intp)

    def pullback(self, values_bar: Array, changes_bar: Array | None, *, of_sources: bool) -> Array:
        """The gradient with respect to the p of the lenses, or of the sources."""
        p_bar = np.zeros(1)
        for blocks, bar in ((self._fiducial, values_bar), (self._derivatives, changes_bar)):
            start = 0
            for block in blocks:
                stop = start + len(block.values)
                if bar is not None and block.of_sources == of_sources:
                    p_bar = p_bar + block.pullback(bar[start:stop])
                start = stop
        return p_bar
