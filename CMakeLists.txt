cmake_minimum_required(VERSION 3.22)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(modelwhy VERSION ${version} LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

option(MODELWHY_TESTS "Build the unit tests" ON)
option(MODELWHY_FUZZ "Build the fuzzer, which needs Clang" OFF)
if(DEFINED ENV{MODELWHY_CACHE})
  set(MODELWHY_CACHE "$ENV{MODELWHY_CACHE}")
else()
  set(MODELWHY_CACHE "$ENV{HOME}/.cache/modelwhy")
endif()

if(SKBUILD)
  set(MODELWHY_PYTHON "${Python_EXECUTABLE}")
endif()
find_program(MODELWHY_PYTHON python3 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(mimalloc REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PkgConfig REQUIRED)
find_package(pugixml REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED) # used header-only, which its package does not offer
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
include(cmake/ExecuTorch.cmake)
include(cmake/CoreML.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
set(test_sources ${sources})
list(FILTER test_sources INCLUDE REGEX "_test\\.cpp$")
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$|/src/cli/")

add_library(modelwhy_core STATIC ${sources})
target_include_directories(modelwhy_core PUBLIC src)
target_include_directories(modelwhy_core SYSTEM PRIVATE "${TOML_INCLUDE_DIR}")
target_link_libraries(
  modelwhy_core
  PUBLIC fmt::fmt
  PRIVATE coreml_support executorch_schemas nlohmann_json::nlohmann_json OpenSSL::Crypto PkgConfig::libzip
          pugixml::pugixml)
include(cmake/Report.cmake)

add_executable(modelwhy-run runner/main.cpp runner/session.cpp)
target_link_libraries(modelwhy-run PRIVATE executorch_runtime nlohmann_json::nlohmann_json)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(modelwhy_cli STATIC ${cli_sources})
target_link_libraries(modelwhy_cli PUBLIC modelwhy_core PRIVATE CLI11::CLI11)
add_executable(modelwhy src/cli/main.cpp)
target_link_libraries(modelwhy PRIVATE modelwhy_cli mimalloc)
set_source_files_properties(
  src/cli/parse.cpp PROPERTIES COMPILE_DEFINITIONS
  "MODELWHY_VERSION=\"${PROJECT_VERSION}\";EXECUTORCH_VERSION=\"${EXECUTORCH_VERSION}\"")
add_dependencies(modelwhy modelwhy-run)
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python/modelwhy/runners" "${CMAKE_BINARY_DIR}/runners" SYMBOLIC)

if(SKBUILD)
  include(cmake/Wheel.cmake)
endif()

if(MODELWHY_TESTS)
  find_package(GTest REQUIRED)
  enable_testing()
  add_executable(modelwhy-tests ${test_sources})
  target_link_libraries(modelwhy-tests PRIVATE modelwhy_core GTest::gtest_main)
  gtest_discover_tests(modelwhy-tests)
  add_subdirectory(tests/executorch/faulty)

  add_library(fuzz_target OBJECT tests/fuzz/target.cpp)
  target_link_libraries(fuzz_target PUBLIC modelwhy_cli)
  if(MODELWHY_FUZZ)
    add_executable(modelwhy-fuzz)
    target_link_libraries(modelwhy-fuzz PRIVATE fuzz_target -fsanitize=fuzzer)
    # With no runner beside it, so that a command stops where it would start one.
    set_target_properties(modelwhy-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY fuzz)
  endif()
endif()
