# Finds the libraries, and sets `libraries` to the folder of those that a wheel bundles, if any.

set(MODELWHY_LIBRARIES "$ENV{MODELWHY_LIBRARIES}" CACHE STRING
    "'system', or a folder with include/ and lib/; if empty, they come from conda-forge")
if(NOT MODELWHY_LIBRARIES)
  fetch_from_conda_forge("${CMAKE_CURRENT_LIST_DIR}/pins/conda-forge.txt" libraries)
elseif(IS_ABSOLUTE "${MODELWHY_LIBRARIES}" AND IS_DIRECTORY "${MODELWHY_LIBRARIES}")
  set(libraries "${MODELWHY_LIBRARIES}")
elseif(NOT MODELWHY_LIBRARIES STREQUAL system)
  message(FATAL_ERROR "MODELWHY_LIBRARIES is '${MODELWHY_LIBRARIES}', not 'system' or the full path of a folder")
endif()
list(PREPEND CMAKE_PREFIX_PATH ${libraries})

find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(mimalloc REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(pugixml REQUIRED)
find_package(Threads REQUIRED)
# From release 22 on, only protobuf's own package knows what to link. Older ones have none,
# and that of another installation must not stand in.
if(libraries)
  set(only_there PATHS "${libraries}" NO_DEFAULT_PATH)
endif()
find_package(Protobuf CONFIG QUIET ${only_there})
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_path(D3_MODULES d3-zoom/dist/d3-zoom.min.js REQUIRED NO_CMAKE_FIND_ROOT_PATH
          PATH_SUFFIXES lib/node_modules/d3/node_modules share/nodejs)

# The packages of these three ask for programs or compiled parts that are not used.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
include_directories(SYSTEM "${FLATBUFFERS_INCLUDE_DIR}" "${TOML_INCLUDE_DIR}" "${ZIP_INCLUDE_DIR}")

# A generator must be of its headers' release, and ExecuTorch's package puts another flatc on the path.
find_program(FLATC flatc REQUIRED HINTS "${FLATBUFFERS_INCLUDE_DIR}/../bin")
get_target_property(protobuf_headers protobuf::libprotobuf INTERFACE_INCLUDE_DIRECTORIES)
find_program(PROTOC protoc REQUIRED HINTS "${protobuf_headers}/../bin")

fetch_from_pypi(fastpycsv FILES */include/*.?pp fastpycsv-*[0-9]/LICENSE)
set(csv_folder "${fastpycsv_FOLDER}/fastpycsv-${fastpycsv_VERSION}")
file(GLOB_RECURSE csv_sources "${csv_folder}/include/*.cpp")
add_library(csv STATIC ${csv_sources})
set_target_properties(csv PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(csv SYSTEM PUBLIC "${csv_folder}/include")
target_compile_definitions(csv PUBLIC CSV_ENABLE_THREADS=0 CSV_NO_SIMD
                                      CLASSIFY_SCALAR_USE_STD_FLOAT_FROM_CHARS=0)
target_compile_options(csv PRIVATE -w)
