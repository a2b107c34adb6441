import gguf
import numpy as np
import pytest

from kernelgen.errors import UsageError
from kernelgen.llama.model_file import tensor_types

KINDS = gguf.GGMLQuantizationType


def write_model(path, kinds, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_token_list([f"token {i}" for i in range(1000)])
    writer.add_token_scores([0.5] * 1000)
    for i, kind in enumerate(kinds):
        writer.add_tensor(f"t{i}", np.zeros((2, gguf.GGML_QUANT_SIZES[kind][1]), np.uint8), raw_dtype=kind)
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()


def test_any_part_of_a_split_model_gives_the_types_of_all(tmp_path):
    write_model(tmp_path / "m.gguf", [KINDS.Q4_0, KINDS.Q6_K, KINDS.Q8_0], split_max_tensors=1)
    parts = sorted(tmp_path.iterdir())
    assert [tensor_types(part) for part in parts] == [{"q4_0", "q6_k", "q8_0"}] * 3
    parts[2].unlink()
    with pytest.raises(UsageError, match=parts[2].name):
        tensor_types(parts[0])


@pytest.mark.parametrize(("number", "name"), [(42, "q2_0"), (99, "type 99")])
def test_types_that_the_gguf_package_lacks(tmp_path, number, name):
    write_model(model := tmp_path / "m.gguf", [KINDS.Q4_0])
    data = bytearray(model.read_bytes())
    data[data.index(b"t0\x02\0\0\0") + 2 + 4 + 16] = number
    model.write_bytes(data)
    assert tensor_types(model) == {name}


@pytest.mark.parametrize("size", [0, 3, 20, 500])
def test_a_truncated_model_is_an_error_that_names_it(tmp_path, size):
    write_model(model := tmp_path / "m.gguf", [KINDS.Q4_0])
    model.write_bytes(model.read_bytes()[:size])
    with pytest.raises(UsageError, match=r"m\.gguf: cannot be read as GGUF"):
        tensor_types(model)
