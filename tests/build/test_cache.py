import pytest

from kernelgen import locations
from kernelgen.build.cache import cached


@pytest.mark.parametrize("damaged", [b"", b"a lib", b"a librarx", None])
def test_a_damaged_product_is_made_again(tmp_path, monkeypatch, damaged):
    monkeypatch.setattr(locations, "cache", lambda: tmp_path)
    made = []

    def library():
        return (
            cached("libraries", "key", lambda out: made.append((out / "lib.so").write_bytes(b"a library"))) / "lib.so"
        )

    assert library() == library()
    assert len(made) == 1
    library().unlink() if damaged is None else library().write_bytes(damaged)
    assert library().read_bytes() == b"a library"
