# This machine's compiler, against the emulation header. The emulator's program loads the result.
set(KERNELGEN_TOOLCHAIN emu)
set(KERNELGEN_CMAKE_DIR "${CMAKE_CURRENT_LIST_DIR}")
find_path(KERNELGEN_EMULATOR_DIR emu/include/hexagon_emu.h NO_DEFAULT_PATH REQUIRED
    PATHS "${CMAKE_CURRENT_LIST_DIR}/../kernelgen/emulator" "${CMAKE_CURRENT_LIST_DIR}/../emulator")
