# A stand-in for the SDK's CMake functions. The stub is written, not generated.
function(build_idl idl target)
    configure_file("${HEXAGON_SDK_ROOT}/stub/htp_iface_stub.c" "${CMAKE_CURRENT_BINARY_DIR}/htp_iface_stub.c" COPYONLY)
    target_compile_options(${target} INTERFACE "-include${HEXAGON_SDK_ROOT}/stub/like_arm.h")
endfunction()

# The rest of the C++ is built without optimisation, to save time. These do the arithmetic.
function(optimise_ggml)
    foreach(target ggml-base ggml-cpu ggml-hexagon test-backend-ops)
        if(TARGET ${target})
            target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
        endif()
    endforeach()
endfunction()
cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL optimise_ggml)
