# Upstream LLVM 22 or later. Set KERNELGEN_ZIG to the zig program of the ziglang package, or have
# clang and ld.lld on the path.
set(KERNELGEN_TOOLCHAIN llvm)
set(KERNELGEN_CMAKE_DIR "${CMAKE_CURRENT_LIST_DIR}")
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR hexagon)
set(CMAKE_USER_MAKE_RULES_OVERRIDE_C "${CMAKE_CURRENT_LIST_DIR}/HexagonPlatform.cmake")
set(CMAKE_C_COMPILER_FORCED TRUE)  # There is no C library to link a test with.
set(CMAKE_C_FLAGS_INIT --target=hexagon-unknown-elf)

if(KERNELGEN_ZIG)
    get_filename_component(zig_folder "${KERNELGEN_ZIG}" DIRECTORY)
    set(CMAKE_C_COMPILER "${KERNELGEN_ZIG}" clang)
    set(KERNELGEN_LLD "${KERNELGEN_ZIG}" ld.lld)
    string(APPEND CMAKE_C_FLAGS_INIT " -isystem \"${zig_folder}/lib/include\"")
else()
    find_program(CMAKE_C_COMPILER NAMES clang-23 clang-22 clang REQUIRED)
    find_program(KERNELGEN_LLD NAMES ld.lld-23 ld.lld-22 ld.lld REQUIRED)
endif()
