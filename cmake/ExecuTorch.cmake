# Unpacks the pinned ExecuTorch wheel into the cache. It gives two targets:
#   executorch_schemas   headers generated from the wheel's FlatBuffers schemas
#   executorch_runtime   the stock runtime's libraries, for the runner alone

set(EXECUTORCH_VERSION 1.6.0)
set(EXECUTORCH_DIR "${MODELWHY_CACHE}/executorch-${EXECUTORCH_VERSION}")

if(NOT EXISTS "${EXECUTORCH_DIR}/executorch")
  set(staging "${EXECUTORCH_DIR}.partial")
  file(REMOVE_RECURSE "${staging}" "${EXECUTORCH_DIR}")
  message(STATUS "Downloading executorch ${EXECUTORCH_VERSION}")
  # Nothing of Python is used, so any of the release's wheels serves; naming one keeps the build
  # working where the system's Python is older or newer than the wheels.
  execute_process(
    COMMAND "${MODELWHY_PYTHON}" -m pip download --quiet --disable-pip-version-check --no-deps
            --python-version 3.11 --dest "${staging}" executorch==${EXECUTORCH_VERSION}
    COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB wheel "${staging}/*.whl")
  file(ARCHIVE_EXTRACT INPUT "${wheel}" DESTINATION "${staging}")
  file(REMOVE "${wheel}")
  file(RENAME "${staging}" "${EXECUTORCH_DIR}")
endif()
set(sdk "${EXECUTORCH_DIR}/executorch")

find_program(FLATC flatc REQUIRED)
set(generated "${CMAKE_BINARY_DIR}/generated")
set(schema_headers)
foreach(
  schema
  schema/scalar_type
  schema/program
  extension/flat_tensor/serialize/flat_tensor
  backends/xnnpack/serialization/runtime_schema # reads all that the exporter's schema.fbs writes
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

# The wheel's CMake package needs CMake 3.28, so the flags come from its pkg-config file. Its link
# flags are left out: they would leave the cache's path in an installed runner.
set(ENV{PKG_CONFIG_PATH} "${sdk}/lib/pkgconfig:$ENV{PKG_CONFIG_PATH}")
pkg_check_modules(executorch REQUIRED executorch)
add_library(executorch_runtime INTERFACE)
target_include_directories(executorch_runtime SYSTEM INTERFACE ${executorch_INCLUDE_DIRS})
target_compile_options(executorch_runtime INTERFACE ${executorch_CFLAGS_OTHER})
target_link_directories(executorch_runtime INTERFACE "${sdk}/lib")
# Kernels and backends register themselves when loaded; no symbol of theirs is referenced.
target_link_libraries(
  executorch_runtime
  INTERFACE $<$<PLATFORM_ID:Linux>:-Wl,--no-as-needed> executorch executorch_threadpool
            executorch_kernels_optimized executorch_kernels_quantized executorch_backend_xnnpack
            executorch_etdump $<$<PLATFORM_ID:Darwin>:executorch_backend_coreml>)
