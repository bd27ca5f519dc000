import base64
import subprocess
import sys
import tomllib
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import tomli_w

from tomobin.binning.options import METHODS, YARDSTICKS
from tomobin.errors import InputError
from tomobin.report import page, sample_figures
from tomobin.report.page import write_report
from tomobin.report.shared_settings import shared_settings
from tomobin.study.results import BinScanPoint, DepthShift, PhotozQuality

ODD = r"<script>x</script> & $\nonsense{$ {{ 7 * 7 }}"


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((folder / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def values(self, tag, attribute):
        return [a[attribute] for t, a in self.tags if t == tag and attribute in a]


def edited(run, **changes):
    return replace(run, results=run.results.model_copy(update=changes))


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(page, "DRAWINGS", ())


def test_the_first_screen_answers_the_four_questions(run, small_run):
    results = run.results
    first = Page(small_run).text.partition("All methods")[0]
    assert f"Use the {results.bins} bins of {results.best}" in first
    assert "tomobin apply selector.h5 CATALOG --out" in first
    assert results.sample.nz_description in first
    for score in results.methods[results.best].presets.values():
        assert score.fom_text in first
    assert results.cautions and all(caution in first for caution in results.cautions)


def test_the_page_stands_alone_and_links_to_each_pdf(small_run):
    found = Page(small_run)
    assert "script" not in dict(found.tags)
    assert all(source.startswith("data:image/") for source in found.values("img", "src"))
    anchors = {f"#{attributes['id']}" for _, attributes in found.tags if "id" in attributes}
    pdfs = {f"figures/{path.name}" for path in (small_run / "figures").iterdir()}
    assert set(found.values("a", "href")) - anchors == pdfs
    assert len(pdfs) == len(found.values("img", "src")) > 12
    assert all((small_run / name).read_bytes().startswith(b"%PDF") for name in pdfs)


def test_names_stay_text(run, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "DRAWINGS", (sample_figures.colour_magnitude,))
    odd = dict(name=ODD, colour=ODD, bands=[ODD], selection=ODD, nz_description=ODD, reading=[ODD])
    sample = run.results.sample.model_copy(update=odd)
    changed = edited(run, sample=sample, skipped={"srd": ODD}, cautions=[f"--{ODD}"])
    write_report(replace(changed, settings_toml=tomli_w.dumps({"columns": {"id": ODD}})), tmp_path)
    found = Page(tmp_path)
    assert "script" not in dict(found.tags)
    assert f"srd was skipped. {ODD}" in found.text and f"--{ODD}" in found.text
    (source,) = found.values("img", "src")
    drawing = ElementTree.fromstring(base64.b64decode(source.partition(",")[2]))
    assert f"Colour {ODD}" in drawing.itertext()


def test_paths_are_cut_to_file_names(run, tmp_path, no_figures):
    values = tomllib.loads(run.settings_toml)
    values |= {
        "catalog": [f"/home/private/part{index}.fits" for index in range(5000)],
        "training": r"C:\private\spectra.csv",
        "photoz": "/home/private/pdfs.hdf5",
    }
    values["survey"]["sources"]["file"] = "/home/private/sources.txt"
    write_report(replace(run, settings_toml=tomli_w.dumps(values)), tmp_path)
    text = Page(tmp_path).text
    assert "private" not in text
    for kept in ("part0.fits", "and 4,980 more", "spectra.csv", "sources.txt", "--photoz QP_FILE"):
        assert kept in text


def test_damaged_settings_are_refused():
    with pytest.raises(InputError, match=r"study\.toml is damaged"):
        shared_settings("bins = ")


def test_a_gain_within_its_error_is_none(run, tmp_path, no_figures):
    method = run.results.methods["optimal"]
    presets = {
        name: score.model_copy(update={"gain": 1.04, "gain_error": 0.05})
        for name, score in method.presets.items()
    }
    methods = run.results.methods | {"optimal": method.model_copy(update={"presets": presets})}
    write_report(edited(run, methods=methods, best="optimal"), tmp_path)
    text = Page(tmp_path).text
    assert "1.04 ±" not in text
    assert text.partition("What you gain")[2].partition("How sure")[0].count("none") == 2


def test_the_users_matplotlib_neither_changes_nor_matters(run, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "DRAWINGS", page.DRAWINGS[:1])
    write_report(run, tmp_path)
    plain = (tmp_path / "report.html").read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        before = dict(dict.items(matplotlib.rcParams))  # plain look-ups would pick a backend
        write_report(run, tmp_path)
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert (tmp_path / "report.html").read_bytes() == plain


def test_redrawing_loads_neither_pyplot_nor_the_forecast():
    code = "import sys, tomobin.report.page; print({'matplotlib.pyplot', 'pyccl'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_failure_leaves_the_earlier_report(run, tmp_path, monkeypatch):
    def broken(run):
        raise RuntimeError

    (tmp_path / "report.html").write_text("earlier")
    monkeypatch.setattr(page, "DRAWINGS", (page.DRAWINGS[0], broken))
    with pytest.raises(RuntimeError):
        write_report(run, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def resized(run, n_bins, names, nz):
    """`run` with other methods and another number of bins, all with the n(z) `nz`."""
    edges, ones = np.linspace(0, 1.5, n_bins + 1).tolist(), [0.01] * n_bins
    per_bin = dict.fromkeys(["density_arcmin2", "mean_z", "mean_z_tolerance"], ones)
    model = run.results.methods["optimal"]
    methods, arrays = {}, {k: v for k, v in run.arrays.items() if not k.startswith("scan/")}
    for index, name in enumerate(names):
        changes = per_bin | {
            "edges": edges,
            "counts": [index] * n_bins,
            "collects": name == "optimal",
            "yardstick": name in YARDSTICKS,
            "chosen": {"alpha": 0.25, "beta": 2.0} if name == "alpha_beta" else {},
            "depth": DepthShift(density_change=ones, density_error=ones, mean_z_change=ones),
            "parameter_bias": model.parameter_bias.model_copy(update={"mean_z_error": ones}),
        }
        methods[name] = model.model_copy(update=changes)
        arrays |= {f"nz/{name}": nz, f"leakage/{name}": nz[:, :n_bins]}
        arrays |= {f"{k}/{name}": run.arrays[f"{k}/optimal"] for k in ("photoz", "priors")}
        arrays |= {f"cut/{k}/{name}": arrays[f"{k}/{name}"] for k in ("nz", "photoz")}
        for key in ("fraction", "fom", "fom_fixed_density") if "_nnc" in name else ():
            arrays[f"scan/{name}/{key}"] = np.linspace(1, 0.1, 19)
    return edited(replace(run, arrays=arrays), methods=methods, bins=n_bins, best=names[0])


@pytest.mark.filterwarnings("error")
def test_the_largest_study_fits_in_5_mb(run, tmp_path):
    z = run.arrays["axes/z"]
    peaks = np.exp(-0.5 * (np.subtract.outer(np.linspace(0.1, 1.5, 40), z) / 0.05) ** 2)
    nz = (peaks + 0.05) * np.random.default_rng(0).uniform(0.5, 1.5, peaks.shape)
    big = resized(run, 40, (*METHODS[::-1], *YARDSTICKS), nz)
    scan = {"alpha": np.linspace(0, 2, 11), "beta": np.linspace(0, 3, 15), "fom": nz[:11, :15]}
    big.arrays.update({f"scan/alpha_beta/{key}": values for key, values in scan.items()})
    scores = {name: big.results.methods[name] for name in ("equal_chi", "optimal", "true_z")}
    big = edited(
        big,
        sample=run.results.sample.model_copy(update={"test": 2_000_000}),
        bin_scan=[BinScanPoint(bins=bins, methods=scores) for bins in range(1, 41)],
    )
    write_report(big, tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    assert len(Page(tmp_path).values("figure", "id")) == len(page.DRAWINGS)


@pytest.mark.filterwarnings("error")
def test_the_barest_study(run, tmp_path):
    """One empty bin, one method, the user's photo-z, and nothing that is optional."""
    bare = resized(run, 1, ("equal_chi",), np.zeros((1, len(run.arrays["axes/z"]))))
    method = bare.results.methods["equal_chi"]
    blank = dict(fom=0.0, fom_error=0.0, sigma_w0=None, sigma_wa=None, correlation=None)
    changes = blank | dict.fromkeys(["depth", "parameter_bias", "fom_other_halofit"])
    changes |= {"mean_z": [None], "mean_z_tolerance": [None]}
    changes["presets"] = {name: s.model_copy(update=blank) for name, s in method.presets.items()}
    bare.arrays.update(
        {"photoz_all/own": run.arrays["photoz_all/forest"], "priors/equal_chi": np.zeros(5)}
    )
    bare = edited(
        bare,
        methods={"equal_chi": method.model_copy(update=changes)},
        photoz={"own": PhotozQuality(bias=0.0, scatter=0.03, outlier_fraction=0.1)},
        preset=run.results.realistic_preset,
        objective="SNR_gg",
        cautions=[],
    )
    write_report(bare, tmp_path)
    text = Page(tmp_path).text
    assert "Use the 1 bin of equal_chi" in text and "signal-to-noise ratio of galaxy" in text
    assert text.count("was not measured") == 2 and "PIT distance" not in text
    assert not {"None", "nan"} & set(text.replace("None of the checks", "").split())
