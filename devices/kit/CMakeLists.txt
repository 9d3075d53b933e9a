# The programs that modelwhy sends to one kind of device. ../CMakeLists.txt gives it a cross
# compiler, and the folder of the headers of fmt and nlohmann_json as HEADERS.

cmake_minimum_required(VERSION 3.22)
project(kit LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

include_directories(SYSTEM "${HEADERS}")
add_library(nlohmann_json::nlohmann_json INTERFACE IMPORTED)
include(../../cmake/Downloads.cmake)
add_compile_options("-ffile-prefix-map=${downloads}=")
if(NOT APPLE)
  # conda-forge's own settings add the compiler's folder to every program's search path.
  add_link_options(-specs=builtin.specs)
endif()
foreach(part ExecuTorch Batches Runner Agent)
  include(../../cmake/${part}.cmake)
endforeach()
target_link_options(modelwhy-agent PRIVATE -pthread)

set(programs modelwhy-agent modelwhy-run modelwhy-sandbox)
set_target_properties(${programs} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
if(APPLE)
  set_target_properties(modelwhy-run PROPERTIES INSTALL_RPATH "@loader_path")
else()
  set_target_properties(modelwhy-agent modelwhy-run PROPERTIES INSTALL_RPATH "$ORIGIN")
endif()
install(TARGETS ${programs} DESTINATION .)
foreach(library IN LISTS executorch_libraries)
  install(PROGRAMS "${sdk}/lib/lib${library}${CMAKE_SHARED_LIBRARY_SUFFIX}" DESTINATION .)
endforeach()
install(FILES "${executorch_FOLDER}/executorch-${executorch_VERSION}.dist-info/licenses/LICENSE"
        DESTINATION ../licenses RENAME ExecuTorch.txt)
if(APPLE)
  return()
endif()

function(install_system_library name folder installed_name)
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=${name} OUTPUT_VARIABLE path
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(stripped "${CMAKE_BINARY_DIR}/${installed_name}")
  execute_process(COMMAND "${CMAKE_STRIP}" --strip-unneeded -o "${stripped}" "${path}"
                  ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  install(PROGRAMS "${stripped}" DESTINATION ${folder})
endfunction()
foreach(name libgcc_s.so.1 libstdc++.so.6)
  install_system_library(${name} . ${name})
endforeach()
# For Android, which has no glibc, and for a board whose own is older.
foreach(name libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0)
  install_system_library(${name} glibc ${name})
endforeach()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  install_system_library(ld-linux-aarch64.so.1 glibc ld.so)
else()
  install_system_library(ld-linux-x86-64.so.2 glibc ld.so)
endif()
