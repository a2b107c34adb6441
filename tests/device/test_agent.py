"""The agent's files, against what each system's loader demands."""

import struct

import pytest
from elftools.elf.elffile import ELFFile

from kernelgen.build.agent import BIONIC, agent_program

pytestmark = pytest.mark.slow


def imports(elf):
    return {
        s.name for s in elf.get_section_by_name(".dynsym").iter_symbols() if s.name and s["st_shndx"] == "SHN_UNDEF"
    }


def test_androids_loader_would_take_its_agent():
    with agent_program("android").open("rb") as file:
        elf = ELFFile(file)
        segments = {segment["p_type"]: segment for segment in elf.iter_segments()}
        tags = {tag["d_tag"]: tag for tag in segments["PT_DYNAMIC"].iter_tags()}
        assert (elf["e_machine"], elf["e_type"], elf.elfclass) == ("EM_AARCH64", "ET_DYN", 64)
        assert segments["PT_INTERP"].get_interp_name() == "/system/bin/linker64"
        assert {"PT_PHDR", "PT_GNU_RELRO"} <= segments.keys()
        assert "PT_TLS" not in segments
        assert not segments["PT_GNU_STACK"]["p_flags"] & 1
        for load in elf.iter_segments("PT_LOAD"):
            assert load["p_align"] >= 16384
            assert (load["p_vaddr"] - load["p_offset"]) % 16384 == 0
            assert load["p_flags"] & 3 != 3
        assert {tag.needed for tag in segments["PT_DYNAMIC"].iter_tags("DT_NEEDED")} == {"libc.so", "libdl.so"}
        assert tags.keys() & {"DT_GNU_HASH", "DT_HASH"}
        assert not tags.keys() & {"DT_TEXTREL", "DT_REL", "DT_RELR", "DT_VERNEED", "DT_INIT_ARRAY", "DT_RPATH"}
        assert tags["DT_FLAGS_1"]["d_val"] & 0x8000000  # It is a position-independent executable.
        assert elf.get_section_by_name(".dynamic")["sh_offset"] == segments["PT_DYNAMIC"]["p_offset"]
        kinds = {r["r_info_type"] for table in elf.iter_sections("SHT_RELA") for r in table.iter_relocations()}
        assert kinds <= {257, 1025, 1026, 1027}  # Absolute, global data, jump slot and relative.
        assert "__libc_init" in imports(elf) <= {name for names in BIONIC.values() for name in names}
        assert segments["PT_NOTE"].data() == struct.pack("<3I8sI", 8, 4, 1, b"Android", 28)


@pytest.mark.parametrize("system", ["android", "linux"])
def test_the_agent_can_open_no_socket(system):
    with agent_program(system).open("rb") as file:
        names = imports(ELFFile(file))
    assert "dlopen" in names
    assert not names & {"socket", "bind", "listen", "syscall"}
