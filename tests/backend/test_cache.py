"""A damaged entry is rebuilt, and the cache stays within its bound."""

import os

import jax
import numpy as np
import pytest

import binojax as bj
from binojax.backend.entries import Entries

DAMAGES = {
    "torn": lambda content: content[: len(content) // 2],
    "empty": lambda content: b"",
    "zeroed": lambda content: content[:-40] + bytes(40),
    "flipped": lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
}


@pytest.fixture
def cache(tmp_path):
    usual = jax.config.values["jax_compilation_cache_dir"]
    bj.enable_cache(tmp_path)
    yield tmp_path
    bj.enable_cache(usual)


def tripled():
    """A new function each time, which only the disk can spare from compiling."""
    return jax.jit(lambda x: 3 * x)(np.arange(3.0)).tolist()


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_program_is_compiled_again_and_then_read(cache, damage, monkeypatch):
    tripled()
    (file,) = (cache / "binojax-programs").iterdir()
    damaged = DAMAGES[damage](file.read_bytes())
    file.write_bytes(damaged)
    assert tripled() == [0, 3, 6]
    assert file.read_bytes() != damaged
    monkeypatch.setattr(Entries, "put", lambda *_: pytest.fail("compiled again"))
    assert tripled() == [0, 3, 6]


def test_the_entries_unused_for_longest_make_room(tmp_path):
    entries, keys = Entries(tmp_path, 3500), [f"entry-{number:064x}" for number in range(5)]
    (tmp_path / "notes").write_bytes(bytes(9000))
    for age, key in enumerate(keys):
        entries.put(key, bytes(1000))
        os.utime(tmp_path / key, (age, age))
        assert entries.get(keys[0]) == bytes(1000)
    assert {file.name for file in tmp_path.iterdir()} == {"notes", keys[0], *keys[3:]}
