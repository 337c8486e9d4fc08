"""Other people's files, against values read from them by other means."""

import numpy as np
import pytest

from binojax.errors import InputError
from binojax.io.spectra import read, read_all


@pytest.mark.parametrize(
    ("name", "layout", "x", "y"),
    [
        ("alphaFe_calibracion_ESRF.dat", {}, 0, 1),
        ("Gauss1.dat", {"skiprows": 60}, 1, 0),
        ("Gauss2.dat", {"skiprows": 60}, 1, 0),
        ("clean_Au_4f.csv", {"delimiter": ","}, 0, 1),
        ("J1_adc10.CSV", {"delimiter": ","}, 0, 1),
        ("CuPCtS_H2O_vis.csv", {"delimiter": ",", "skiprows": 2, "max_rows": 141}, 0, 1),
    ],
)
def test_columns_match_numpy(public_spectra, name, layout, x, y):
    expected = np.loadtxt(public_spectra / name, usecols=(x, y), **layout)
    spectrum = read(public_spectra / name)
    np.testing.assert_array_equal(np.c_[spectrum.x, spectrum.y], sorted(expected.tolist()))
    assert spectrum.error is None
    assert (spectrum.censored is None) == (name != "J1_adc10.CSV")


@pytest.mark.parametrize(
    ("name", "i0", "itrans"),
    [
        ("k2cro4_rt_001", 1, 2),
        ("Fe2O3_rt_01", 1, 2),
        ("MnO2_rt_01", 1, 2),
        ("Chorover13BM_ZnSO4_rt_01", 2, 1),
    ],
)
def test_xdi_gives_the_log_ratio(public_spectra, name, i0, itrans):
    columns = np.loadtxt(public_spectra / f"{name}.xdi").T
    spectrum = read(public_spectra / f"{name}.xdi")
    np.testing.assert_allclose(spectrum.y, np.log(columns[i0] / columns[itrans]))
    assert spectrum.quantity == "log_ratio"


def test_more_transmitted_than_incident_is_not_binomial(public_spectra):
    with pytest.raises(InputError, match="itrans > i0"):
        read(public_spectra / "MnO2_rt_01.xdi").require_binomial()


def test_one_column_of_counts(public_spectra):
    spectrum = read(public_spectra / "calibration.adt", window=(2, 255))
    assert (len(spectrum), spectrum.x[0], spectrum.y[0]) == (254, 2, 452760)
    spectrum.require_counts()


def test_clipped_absorbance(public_spectra):
    assert read(public_spectra / "J1_adc10.CSV").censored.sum() == 57
    assert read(public_spectra / "J1_adc10.CSV", window=(3200, 3700)).censored is None


def test_vamas_survey_and_decimal_commas(public_spectra):
    survey = read(public_spectra / "regular.vms")
    assert (len(survey), survey.x[0], survey.y[0]) == (1351, 136.61, 1559.87)
    commas = read(public_spectra / "OO_comma.txt")
    assert (len(commas), commas.x[0], commas.y[-1]) == (2048, 178.23, 25.222)


def test_each_cary_spectrum_can_be_picked(public_spectra):
    path = public_spectra / "filters.csv"
    columns = np.genfromtxt(path, delimiter=",", skip_header=2, max_rows=401)
    titles = path.read_text().splitlines()[0].split(",")[:22:2]
    assert len(read_all(path)) == 11
    for index, title in enumerate(titles):
        pair = columns[:, 2 * index : 2 * index + 2]
        expected = sorted(pair[~np.isnan(pair[:, 0])].tolist())
        for choice in ({"spectrum": title}, {"x": 2 * index + 1, "y": 2 * index + 2}):
            spectrum = read(path, dips=True, **choice)
            np.testing.assert_array_equal(np.c_[spectrum.x, spectrum.y], expected)
