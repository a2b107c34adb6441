# A project with an op of its own, and a program that sends it a batch. docs/building.md has the commands.
cmake_minimum_required(VERSION 3.21)
project(client C)

if(NOT KERNELGEN_COMMAND)
    find_program(KERNELGEN_COMMAND kernelgen REQUIRED)
endif()
foreach(place cmake sdk driver)
    execute_process(COMMAND ${KERNELGEN_COMMAND} path ${place} OUTPUT_VARIABLE ${place}
        OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()

include("${cmake}/KernelgenOps.cmake")
kernelgen_add_ops(my_ops ARCH v79 SPECS ../specs OPS leaky_gate)

# For a device, the Hexagon SDK's headers, stub and libcdsprpc.so take the place of these.
add_executable(send_batch send_batch.c "${sdk}/stub/htp_iface_stub.c")
target_include_directories(send_batch PRIVATE "${sdk}/incs" "${sdk}/incs/stddef")
target_link_libraries(send_batch PRIVATE my_ops "${driver}" m)
