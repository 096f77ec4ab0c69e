import pytest

from pipelines.context.cache import Cache


@pytest.mark.parametrize("cut", [False, True])
def test_no_damaged_entry_gives_another_value(tmp_path, cut):
    cache, value = Cache(tmp_path), [43.4, 1204.5]
    cache.get(list[float], ("key",), lambda: value)
    (file,) = tmp_path.iterdir()
    whole = file.read_bytes()
    assert cache.get(list[float], ("key",), pytest.fail) == value
    for at in range(len(whole)):
        file.write_bytes(whole[:at] + (b"" if cut else bytes([whole[at] ^ 1]) + whole[at + 1 :]))
        assert cache.get(list[float], ("key",), lambda: value) == value


def test_an_entry_that_a_power_cut_left_with_zeros_is_computed_again(tmp_path):
    cache = Cache(tmp_path)
    cache.get(list[float], ("key",), lambda: [43.4, 1204.5])
    (file,) = tmp_path.iterdir()
    whole = file.read_bytes()
    # The last three bytes are zero already, being the top of gzip's length.
    for at in range(len(whole) - 3):
        for left in (whole[:at].ljust(len(whole), b"\0"), bytes(at + 1) + whole[at + 1 :]):
            file.write_bytes(left)
            assert cache.get(list[float], ("key",), lambda: [1.0]) == [1.0]
