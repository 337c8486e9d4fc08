import pytest


@pytest.fixture
def file(tmp_path):
    """Saves text or bytes, and gives the path."""

    def write(content, name="scan.txt", encoding="utf-8"):
        data = content if isinstance(content, bytes) else content.encode(encoding)
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write
