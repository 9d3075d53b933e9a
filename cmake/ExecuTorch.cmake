# Gives two targets from the pinned ExecuTorch wheel:
#   executorch_schemas   headers generated from the wheel's FlatBuffers schemas
#   executorch_runtime   the stock runtime's libraries, for the runner alone

set(system "${CMAKE_SYSTEM_NAME} ${CMAKE_SYSTEM_PROCESSOR}")
if(system MATCHES "^Linux (x86_64|aarch64)$")
  set(platform manylinux_2_28_${CMAKE_MATCH_1})
elseif(system STREQUAL "Darwin arm64")
  set(platform macosx_14_0_arm64)
else()
  message(FATAL_ERROR "modelwhy builds for Linux on x86-64 or aarch64, and for macOS on arm64, not for ${system}")
endif()
fetch_from_pypi(executorch PLATFORM ${platform} FILES executorch/include executorch/lib *.fbs *.dist-info)
set(sdk "${executorch_FOLDER}/executorch")

set(generated "${CMAKE_BINARY_DIR}/generated")
set(schema_headers)
foreach(
  schema
  schema/scalar_type
  schema/program
  extension/flat_tensor/serialize/flat_tensor
  backends/xnnpack/serialization/runtime_schema # reads all that the exporter's schema.fbs writes
  backends/vulkan/serialization/schema
  devtools/etdump/etdump_schema_flatcc)
  get_filename_component(name "${schema}" NAME)
  add_custom_command(
    OUTPUT "${generated}/${name}_generated.h"
    COMMAND "${FLATC}" --cpp --scoped-enums --reflect-names --no-warnings -I "${sdk}/schema"
            -o "${generated}" "${sdk}/${schema}.fbs"
    DEPENDS "${sdk}/${schema}.fbs")
  list(APPEND schema_headers "${generated}/${name}_generated.h")
endforeach()
add_library(executorch_schemas INTERFACE ${schema_headers})
target_include_directories(executorch_schemas SYSTEM INTERFACE "${generated}")

# PyTorch's conversions of half floats, which are headers only.
add_library(half_floats INTERFACE)
target_compile_definitions(half_floats INTERFACE C10_USING_CUSTOM_GENERATED_MACROS)
target_include_directories(half_floats SYSTEM INTERFACE
                           "${sdk}/include/executorch/runtime/core/portable_type/c10")

# The wheel's CMake package needs CMake 3.28, so the definitions come from its pkg-config file.
file(STRINGS "${sdk}/lib/pkgconfig/executorch.pc" flags REGEX "^Cflags:")
string(REGEX MATCHALL "-D[^ ]+" definitions "${flags}")
add_library(executorch_runtime INTERFACE)
target_compile_definitions(executorch_runtime INTERFACE ${definitions})
target_include_directories(executorch_runtime SYSTEM INTERFACE "${sdk}/include"
                           "${sdk}/include/executorch/runtime/core/portable_type/c10")
target_link_directories(executorch_runtime INTERFACE "${sdk}/lib")
# Kernels and backends register themselves when loaded; no symbol of theirs is referenced.
set(executorch_libraries executorch executorch_threadpool executorch_kernels_optimized
                         executorch_kernels_quantized executorch_backend_xnnpack executorch_etdump)
if(APPLE)
  list(APPEND executorch_libraries executorch_backend_coreml)
endif()
target_link_libraries(executorch_runtime INTERFACE $<$<PLATFORM_ID:Linux>:-Wl,--no-as-needed>
                                                   ${executorch_libraries})
