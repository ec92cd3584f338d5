# The fuzz targets, one for each C file here. scripts/fuzz builds this with clang.
cmake_minimum_required(VERSION 3.18)
project(agentrun_fuzz LANGUAGES C)

set(AGENTRUN_STATIC OFF)
get_filename_component(root ../.. ABSOLUTE)
include(${root}/scripts/cmake/dependencies.cmake)

add_compile_options(-g -O1 -Wall -Wextra -fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all)
add_compile_definitions(_GNU_SOURCE _DARWIN_C_SOURCE)
add_link_options(-fsanitize=fuzzer,address,undefined)

# An archive, so that each target takes only what it uses.
file(GLOB sources CONFIGURE_DEPENDS
     ${root}/src/base/*.c ${root}/src/json/*.c ${root}/src/net/*.c ${root}/src/tree/*.c
     ${root}/src/process/*.c ${root}/src/terminal/*.c ${root}/src/sandbox/container/*.c
     ${root}/src/sandbox/landlock/*.c)
add_library(parsers STATIC ${sources}
            ${root}/src/sandbox/plan.c
            ${root}/src/script/json_binding.c)
target_include_directories(parsers PUBLIC ${root}/src)
target_include_directories(parsers SYSTEM PUBLIC ${dependency_includes})

file(GLOB targets CONFIGURE_DEPENDS *.c)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE parsers ${shared_libraries})
endforeach()
