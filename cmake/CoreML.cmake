# Gives the target coreml_support: classes generated from the schemas in the pinned coremltools
# wheel, the chip tables as string literals, and the libraries that the Core ML readers use.

set(COREMLTOOLS_VERSION 9.0)
set(COREMLTOOLS_DIR "${MODELWHY_CACHE}/coremltools-${COREMLTOOLS_VERSION}")

find_package(Protobuf REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

if(NOT EXISTS "${COREMLTOOLS_DIR}")
  message(STATUS "Downloading coremltools ${COREMLTOOLS_VERSION}")
  execute_process(
    COMMAND "${MODELWHY_PYTHON}" -m pip download --quiet --disable-pip-version-check --no-deps
            --python-version 3.11 --platform manylinux1_x86_64 --dest "${COREMLTOOLS_DIR}.partial"
            coremltools==${COREMLTOOLS_VERSION}
    COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME "${COREMLTOOLS_DIR}.partial" "${COREMLTOOLS_DIR}")
endif()

set(coreml_generated "${CMAKE_BINARY_DIR}/generated/coreml")
file(MAKE_DIRECTORY "${coreml_generated}")
file(GLOB coreml_wheel "${COREMLTOOLS_DIR}/*.whl")
execute_process(
  COMMAND "${MODELWHY_PYTHON}" "${CMAKE_CURRENT_LIST_DIR}/coreml_descriptors.py" "${coreml_wheel}"
          "${coreml_generated}/descriptors.bin"
  OUTPUT_VARIABLE coreml_schemas COMMAND_ERROR_IS_FATAL ANY)
list(TRANSFORM coreml_schemas APPEND ".proto" OUTPUT_VARIABLE coreml_protos)
list(TRANSFORM coreml_schemas PREPEND "${coreml_generated}/")
list(TRANSFORM coreml_schemas APPEND ".pb.cc" OUTPUT_VARIABLE coreml_sources)
list(TRANSFORM coreml_schemas APPEND ".pb.h" OUTPUT_VARIABLE coreml_headers)
add_custom_command(
  OUTPUT ${coreml_sources} ${coreml_headers}
  COMMAND protobuf::protoc "--descriptor_set_in=${coreml_generated}/descriptors.bin"
          "--cpp_out=${coreml_generated}" ${coreml_protos}
  DEPENDS "${coreml_wheel}" "${CMAKE_CURRENT_LIST_DIR}/coreml_descriptors.py")

foreach(table limits rates)
  set(path "${PROJECT_SOURCE_DIR}/src/cost/coreml/m4-${table}.json")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  file(READ "${path}" m4_${table})
endforeach()
file(CONFIGURE OUTPUT "${coreml_generated}/chip_tables.h" @ONLY CONTENT [[
#pragma once
constexpr const char* kM4Limits = R"json(@m4_limits@)json";
constexpr const char* kM4Rates = R"json(@m4_rates@)json";
]])

add_library(coreml_support STATIC ${coreml_sources})
target_compile_options(coreml_support PRIVATE -O1 -w -fno-sanitize=all)
# Parsing a program is a third of `explain`, and protobuf's inline code is full of debug checks.
set_source_files_properties("${coreml_generated}/MIL.pb.cc" PROPERTIES COMPILE_OPTIONS "-O2;-DNDEBUG")
target_include_directories(coreml_support SYSTEM PUBLIC "${coreml_generated}")
target_link_libraries(coreml_support PUBLIC protobuf::libprotobuf "${CSV_LIBRARY}")
