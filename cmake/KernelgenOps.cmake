# kernelgen_add_ops(<target> [ARCH v79] [SPECS <folder>] [OPS <op>...] [MODEL <file.gguf>] [COMPENSATE_MLA])
#
# Generates, builds and verifies a library of ops inside a project, whatever that project's toolchain.
# Linking with the target gives abi.h and opcodes.h. Its property KERNELGEN_LIBRARY is the library's path.
# KERNELGEN_COMMAND may name the program, with arguments.
function(kernelgen_add_ops target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "COMPENSATE_MLA" "ARCH;SPECS;MODEL" "OPS")
    if(arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "kernelgen_add_ops: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
    endif()
    if(NOT KERNELGEN_COMMAND)
        find_program(KERNELGEN_COMMAND kernelgen REQUIRED)
    endif()
    if(NOT arg_ARCH)
        set(arg_ARCH v79)
    endif()
    list(JOIN arg_OPS "," ops)
    set(options --arch ${arg_ARCH} "--ops=${ops}")
    set(inputs)
    if(arg_SPECS)
        get_filename_component(specs "${arg_SPECS}" ABSOLUTE)
        file(GLOB_RECURSE inputs CONFIGURE_DEPENDS "${specs}/*.toml" "${specs}/*.j2" "${specs}/*.py" "${specs}/*.json")
        list(APPEND options --specs "${specs}")
    endif()
    if(arg_MODEL)
        get_filename_component(model "${arg_MODEL}" ABSOLUTE)
        list(APPEND inputs "${model}")
        list(APPEND options --model "${model}")
    endif()
    if(arg_COMPENSATE_MLA)
        list(APPEND options --compensate-mla)
    endif()

    set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}")
    set(library "${folder}/libggml-htp-${arg_ARCH}.so")
    add_custom_command(
        OUTPUT "${library}"
        COMMAND ${KERNELGEN_COMMAND} generate ${options} --out "${folder}/c"
        COMMAND ${KERNELGEN_COMMAND} build ${options} --out "${folder}"
        DEPENDS ${inputs}
        COMMENT "Building ${target} with kernelgen"
        VERBATIM)
    add_custom_target(${target}_build ALL DEPENDS "${library}")
    add_library(${target} INTERFACE)
    add_dependencies(${target} ${target}_build)
    target_include_directories(${target} INTERFACE "${folder}/c/runtime")
    set_target_properties(${target} PROPERTIES KERNELGEN_LIBRARY "${library}")
endfunction()
