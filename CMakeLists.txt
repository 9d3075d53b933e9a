cmake_minimum_required(VERSION 3.22)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(modelwhy VERSION ${version} LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

option(MODELWHY_TESTS "Build the unit tests" ON)
option(MODELWHY_FUZZ "Build the fuzzer, which needs Clang" OFF)

find_program(CCACHE ccache)
if(CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE}")
endif()
if(SKBUILD)
  set(MODELWHY_PYTHON "${Python_EXECUTABLE}")
endif()
find_program(MODELWHY_PYTHON python3 REQUIRED)
include(cmake/Downloads.cmake)
include(cmake/Libraries.cmake)
include(cmake/ExecuTorch.cmake)
include(cmake/CoreML.cmake)
include(cmake/Targets.cmake)
include(cmake/Batches.cmake)

set(lightly_optimized runner src/budget src/cli unit-tests) # no command spends much time in these
# `explain` spends most of its time in these.
set(fully_inlined src/formats/executorch src/ir src/rewrite src/rewrite/facts src/passes/simplify)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" src/*.cpp)
set(test_sources ${sources})
set(cli_sources ${sources})
list(FILTER test_sources INCLUDE REGEX "_test\\.cpp$")
list(FILTER cli_sources INCLUDE REGEX "^src/cli/")
list(REMOVE_ITEM sources ${test_sources} ${cli_sources})
# Each of these stays an object of its own: a test program links another writer, and the fuzzer its
# own main.
list(REMOVE_ITEM sources src/formats/executorch/writer.cpp)
list(REMOVE_ITEM cli_sources src/cli/main.cpp)

add_library(modelwhy_core STATIC src/formats/executorch/writer.cpp)
add_in_batches(modelwhy_core ${sources})
target_include_directories(modelwhy_core PUBLIC src)
target_link_libraries(
  modelwhy_core
  PUBLIC fmt::fmt
  PRIVATE coreml_support csv Eigen3::Eigen executorch_schemas half_floats
          nlohmann_json::nlohmann_json OpenSSL::Crypto pugixml::pugixml Threads::Threads "${ZIP_LIBRARY}")
include(cmake/Report.cmake)

include(cmake/Runner.cmake)

add_library(modelwhy_cli STATIC)
add_in_batches(modelwhy_cli ${cli_sources})
target_link_libraries(modelwhy_cli PUBLIC modelwhy_core PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(modelwhy_cli PRIVATE MODELWHY_VERSION="${PROJECT_VERSION}"
                                                EXECUTORCH_VERSION="${executorch_VERSION}")
add_library(modelwhy_main OBJECT src/cli/main.cpp)
target_link_libraries(modelwhy_main PUBLIC modelwhy_cli mimalloc)
add_executable(modelwhy)
target_link_libraries(modelwhy PRIVATE modelwhy_main)
add_dependencies(modelwhy modelwhy-run modelwhy-sandbox)
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python/modelwhy/runners" "${CMAKE_BINARY_DIR}/runners" SYMBOLIC)

if(SKBUILD)
  include(cmake/Wheel.cmake)
endif()

if(MODELWHY_TESTS)
  find_package(GTest REQUIRED)
  enable_testing()
  add_executable(modelwhy-tests)
  add_in_batches(modelwhy-tests ${test_sources})
  target_link_libraries(modelwhy-tests PRIVATE modelwhy_core GTest::gtest_main)
  add_test(NAME unit-tests COMMAND modelwhy-tests)
  add_subdirectory(tests/executorch/faulty)

  add_executable(modelwhy-opt tools/opt/main.cpp)
  target_link_libraries(modelwhy-opt PRIVATE modelwhy_core CLI11::CLI11)
  target_compile_options(modelwhy-opt PRIVATE -O0) # its own code only reads flags

  include(cmake/Agent.cmake) # for the linters; devices/ builds the ones that are sent
  target_include_directories(modelwhy-agent SYSTEM PRIVATE
                             $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(modelwhy-agent PRIVATE nlohmann_json::nlohmann_json Threads::Threads)

  add_library(fuzz_target OBJECT tests/fuzz/target.cpp)
  target_link_libraries(fuzz_target PUBLIC modelwhy_cli)
  if(MODELWHY_FUZZ)
    add_executable(modelwhy-fuzz)
    target_link_libraries(modelwhy-fuzz PRIVATE fuzz_target -fsanitize=fuzzer)
    # With no runner beside it, so that a command stops where it would start one.
    set_target_properties(modelwhy-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY fuzz)
  endif()
endif()
