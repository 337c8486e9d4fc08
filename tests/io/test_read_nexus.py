"""NeXus groups, against the definition of NXdata."""

import h5py
import numpy as np
import pytest

from binojax.errors import InputError
from binojax.io.spectra import read, read_all

X, Y = [1, 2, 3], [5, 9, 7]
STACK = np.array([Y, [1, 2, 4], [8, 6, 3]])


@pytest.fixture
def nexus(tmp_path):
    def write(fields, marks=None, **attributes):
        with h5py.File(tmp_path / "a.nxs", "w") as file:
            group = file.create_group("entry/data")
            group.update(fields)
            group.attrs.update(NX_class="NXdata", **attributes)
            for name, own in (marks or {}).items():
                group[name].attrs.update(own)
        return tmp_path / "a.nxs"

    return write


@pytest.mark.parametrize(
    ("beside", "error"),
    [
        ({"tth_errors": [4] * 3}, None),
        ({"i0_errors": [4] * 3}, None),
        ({"i0_errors": [4] * 3, "errors": [2] * 3}, 2),
        ({"tth_errors": [4] * 3, "det_errors": [2] * 3}, 2),
    ],
)
def test_only_the_signals_errors_are_its_errors(nexus, beside, error):
    found = read(nexus({"tth": X, "det": Y} | beside, signal="det", axes="tth")).error
    assert (found if found is None else found[0]) == error


@pytest.mark.parametrize("prefix", ["", "det_"])
def test_the_offset_is_added_before_scaling(nexus, prefix):
    fields = {"tth": X, "det": np.array(Y, "u1"), "det_errors": [2] * 3, "tth_scaling_factor": 0.5}
    fields |= {f"{prefix}offset": 250, f"{prefix}scaling_factor": 10}
    spectrum = read(nexus(fields, signal="det", axes="tth"))
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == ([0.5, 1, 1.5], [2550, 2590, 2570])
    assert spectrum.error.tolist() == [20] * 3


@pytest.mark.parametrize(
    ("axis", "values", "marks", "attributes"),
    [
        ("energy", STACK.T, None, {"axes": ["energy", "heat"]}),
        ("energy", STACK, None, {"axes": ["heat", "energy"]}),
        ("mono", STACK.T, None, {"axes": ["mono", "."]}),
        ("energy", STACK.T, None, {"axes": "energy", "energy_indices": 0}),
        ("mono", STACK, {"mono": {"axis": 1}, "heat": {"axis": 2}}, {}),
        ("energy", STACK.T, {"energy": {"axis": 2}, "heat": {"axis": 1}}, {}),
        ("mono", STACK[None], {"det": {"axes": ".:heat:mono"}}, {}),
    ],
)
def test_a_square_stack_runs_along_its_spectral_axis(nexus, axis, values, marks, attributes):
    fields = {axis: X, "heat": [10, 20, 30], "det": values, "errors": values / 2}
    spectra = read_all(nexus(fields, marks, signal="det", **attributes))
    assert [spectrum.x.tolist() for spectrum in spectra] == [X] * 3
    np.testing.assert_array_equal([spectrum.y for spectrum in spectra], STACK)
    np.testing.assert_array_equal([spectrum.error for spectrum in spectra], STACK / 2)


def test_older_marks_choose_the_primary_axis(nexus):
    marks = {"det": {"signal": 1}, "angle": {"axis": 1}, "mono": {"axis": 1, "primary": 1}}
    assert read(nexus({"angle": [9, 8, 7], "mono": X, "det": Y}, marks)).x.tolist() == X


def test_a_map_gives_a_spectrum_for_each_place(nexus):
    cube = np.arange(12).reshape(3, 2, 2)
    fields = {"mono": X, "y": [0, 1], "x": [0, 1], "det": cube}
    spectra = read_all(nexus(fields, signal="det", axes=["mono", "y", "x"]))
    assert [spectrum.y.tolist() for spectrum in spectra] == cube.reshape(3, 4).T.tolist()


def test_a_signal_linked_from_another_file_keeps_its_axis_and_errors(nexus, tmp_path):
    with h5py.File(tmp_path / "raw.h5", "w") as raw:
        raw["detector/frames"] = Y
    link = h5py.ExternalLink("raw.h5", "detector/frames")
    path = nexus({"mono": X, "det": link, "det_errors": [2] * 3}, signal="det", axes="mono")
    for spectrum in (read(path), read(path, dataset="entry/data/det")):
        assert (spectrum.x.tolist(), spectrum.error.tolist()) == (X, [2] * 3)


@pytest.mark.parametrize(
    ("axes", "others"),
    [
        (["q", "run"], 12),
        (["tof", "detector"], 12),
        (["time_of_flight", "polar_angle"], 12),
        (["energy", "angle"], 12),
        (["x", "y"], 3),
        (["time", "."], 3),
    ],
)
def test_spectra_run_along_the_spectral_axis_wherever_it_is_listed(nexus, axes, others):
    x, counts = 100 + np.arange(12.0), np.arange(12.0 * others).reshape(12, others)
    fields = {"det": counts, axes[0]: x, axes[1].replace(".", "unused"): np.arange(others)}
    spectrum = read(nexus(fields, signal="det", axes=axes))
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == (x.tolist(), counts[:, 0].tolist())


def test_each_spectrum_may_have_an_axis_of_its_own(nexus):
    fields = {"det": STACK, "tth": np.add.outer([0, 10, 20], X), "det_errors": STACK / 2}
    last = read_all(nexus(fields, signal="det", axes=[".", "tth"], tth_indices=[0, 1]))[-1]
    assert np.array([last.x, last.y, last.error]).tolist() == [[21, 22, 23], [8, 6, 3], [4, 3, 1.5]]


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"tth": [1, 2]}, "'tth' has 2 values"), ({"tth": X, "det_errors": [1, 2]}, "has 2 errors")],
)
def test_an_axis_or_errors_of_another_length_are_refused(nexus, fields, message):
    with pytest.raises(InputError, match=message):
        read(nexus({"det": Y} | fields, signal="det", axes="tth"))


@pytest.mark.parametrize("name", ["det_errors", "errors"])
@pytest.mark.parametrize("values", [Y, STACK])
def test_one_error_holds_for_every_value(nexus, name, values):
    fields = {"tth": X, "det": values, name: 2, "tth_errors": 9, "scaling_factor": 10}
    assert read(nexus(fields, signal="det", axes="tth")).error.tolist() == [20] * 3


@pytest.mark.parametrize(
    ("marks", "attributes", "y"),
    [
        ({}, {"scaling_factor": 2, "offset": 1}, [12, 20, 16]),
        ({"offset": 1}, {"det_scaling_factor": 2}, [12, 20, 16]),
        ({"offset": 1}, {}, [6, 10, 8]),
        ({"offset": 1, "transformation_type": "rotation"}, {}, Y),
        ({"offset": [1, 0, 0], "scaling_factor": 2}, {}, [10, 18, 14]),
        ({"offset": "2020-05-05T10:00:00"}, {}, Y),
    ],
)
def test_scaling_may_be_in_attributes(nexus, marks, attributes, y):
    path = nexus({"tth": X, "det": Y}, {"det": marks}, signal="det", axes="tth", **attributes)
    spectrum = read(path)
    assert (spectrum.x.tolist(), spectrum.y.tolist()) == (X, y)
