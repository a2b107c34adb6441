import re

from harness import spec_of

from kernelgen.llama.environment import op_filter


def test_the_filter_matches_exactly_what_no_spec_serves():
    pattern = re.compile(op_filter([spec_of("flash_attn_ext")]), re.IGNORECASE)
    names = ["FLASH_ATTN_EXT", "NONE", "VIEW", "MUL_MAT", "FLASH_ATTN_BACK"]
    assert [name for name in names if pattern.fullmatch(name)] == ["MUL_MAT", "FLASH_ATTN_BACK"]
