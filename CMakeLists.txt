cmake_minimum_required(VERSION 3.19)
project(agentrun VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "run a coding agent in a sandbox, and judge the result")

option(AGENTRUN_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(AGENTRUN_STATIC "Link statically where the system has every archive" ON)
option(AGENTRUN_CCACHE "Compile through ccache if it is installed" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE -O2)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(scripts/cmake/dependencies.cmake)
include(scripts/cmake/compiler.cmake)
include(scripts/cmake/embed.cmake)

add_compile_definitions(_GNU_SOURCE _DARWIN_C_SOURCE AGENTRUN_VERSION="${PROJECT_VERSION}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*/*.c)
embed_scripts(embedded_sources)
add_library(core OBJECT ${sources} ${embedded_sources})
target_include_directories(core PUBLIC src)
target_include_directories(core SYSTEM PUBLIC ${dependency_includes})

add_executable(agentrun src/main.c)
if(static_libraries)
  target_link_libraries(agentrun PRIVATE core ${static_libraries})
  target_link_options(agentrun PRIVATE ${static_link_options})
else()
  target_link_libraries(agentrun PRIVATE core ${shared_libraries})
endif()

# busted loads C modules of its own, so its host is always linked dynamically.
add_executable(test-host tests/support/host.c tests/support/attempts.c)
target_link_libraries(test-host PRIVATE core ${shared_libraries})
set_target_properties(test-host PROPERTIES ENABLE_EXPORTS ON)

if(AGENTRUN_SANITIZE)
  target_compile_definitions(core PRIVATE AGENTRUN_SANITIZE)
  target_sources(core PRIVATE tests/support/sanitizer.c)
  set_source_files_properties(tests/support/sanitizer.c PROPERTIES
    COMPILE_DEFINITIONS SANITIZER_LOG="${CMAKE_BINARY_DIR}/sanitizer.log")
endif()

include(scripts/cmake/install.cmake)
include(scripts/cmake/package.cmake)
