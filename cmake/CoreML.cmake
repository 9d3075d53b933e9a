# Gives the target coreml_support: classes generated from the schemas in the pinned coremltools
# wheel, and the chip tables as string literals.

fetch_from_pypi(coremltools PLATFORM manylinux1_x86_64 FILES coremltools/proto *.dist-info)

set(coreml_generated "${CMAKE_BINARY_DIR}/generated/coreml")
file(MAKE_DIRECTORY "${coreml_generated}")
execute_process(
  COMMAND "${MODELWHY_PYTHON}" "${CMAKE_CURRENT_LIST_DIR}/coreml_descriptors.py"
          "${coremltools_FOLDER}/coremltools/proto" "${coreml_generated}/descriptors.bin"
  OUTPUT_VARIABLE coreml_schemas COMMAND_ERROR_IS_FATAL ANY)
list(TRANSFORM coreml_schemas APPEND ".proto" OUTPUT_VARIABLE coreml_protos)
list(TRANSFORM coreml_schemas PREPEND "${coreml_generated}/")
list(TRANSFORM coreml_schemas APPEND ".pb.cc" OUTPUT_VARIABLE coreml_sources)
list(TRANSFORM coreml_schemas APPEND ".pb.h" OUTPUT_VARIABLE coreml_headers)
add_custom_command(
  OUTPUT ${coreml_sources} ${coreml_headers}
  COMMAND "${PROTOC}" "--descriptor_set_in=${coreml_generated}/descriptors.bin"
          "--cpp_out=${coreml_generated}" ${coreml_protos}
  DEPENDS "${PROTOC}" "${CMAKE_CURRENT_LIST_DIR}/coreml_descriptors.py")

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
target_compile_options(coreml_support PRIVATE -O0 -w -fno-sanitize=all -DNDEBUG)
# Parsing a program is a third of `explain`. The other classes leave their work to the library.
set_source_files_properties("${coreml_generated}/MIL.pb.cc" PROPERTIES COMPILE_OPTIONS -O2
                                                                       SKIP_UNITY_BUILD_INCLUSION ON)
if(Protobuf_VERSION VERSION_LESS 4)
  # Each file of this generator has two static arrays of the same names as the others'.
  set_target_properties(coreml_support PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                        UNITY_BUILD_UNIQUE_ID SCHEMA_ID)
  file(CONFIGURE OUTPUT "${coreml_generated}/own_names.h" CONTENT [[
#include <google/protobuf/generated_message_reflection.h>
#define JOINED_AS_WRITTEN(a, b) a##b
#define JOINED(a, b) JOINED_AS_WRITTEN(a, b)
#define schemas JOINED(schemas_, SCHEMA_ID)
#define file_default_instances JOINED(instances_, SCHEMA_ID)
]])
  target_compile_options(coreml_support PRIVATE "SHELL:-include own_names.h")
endif()
target_include_directories(coreml_support SYSTEM PUBLIC "${coreml_generated}")
target_link_libraries(coreml_support PUBLIC protobuf::libprotobuf)
