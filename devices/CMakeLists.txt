# The package modelwhy-devices: a kit for each kind of device, cross-compiled on Linux with x86-64.
# It installs into modelwhy's own folder, as modelwhy/devices/PLATFORM/.

cmake_minimum_required(VERSION 3.22)
project(modelwhy-devices LANGUAGES NONE)

set(MODELWHY_DEVICES "linux-aarch64;linux-x86_64;macos-arm64" CACHE STRING "The kits to build")
if(NOT "${CMAKE_HOST_SYSTEM_NAME} ${CMAKE_HOST_SYSTEM_PROCESSOR}" STREQUAL "Linux x86_64")
  message(FATAL_ERROR "modelwhy-devices is built on Linux with x86-64. Its wheel then serves on any machine.")
endif()
if(SKBUILD)
  set(MODELWHY_PYTHON "${Python_EXECUTABLE}")
endif()
find_program(MODELWHY_PYTHON python3 REQUIRED)
find_program(CCACHE ccache)
include(ExternalProject)
include(../cmake/Downloads.cmake)
fetch_from_conda_forge("${CMAKE_CURRENT_LIST_DIR}/../cmake/pins/cross-compilers.txt" tools)

set(kits "${CMAKE_BINARY_DIR}/kits")
foreach(platform IN LISTS MODELWHY_DEVICES)
  if(platform MATCHES "^linux-(.*)")
    set(prefix "${tools}/bin/${CMAKE_MATCH_1}-conda-linux-gnu-")
    set(toolchain -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=${CMAKE_MATCH_1}
                  "-DCMAKE_CXX_COMPILER=${prefix}g++" "-DCMAKE_STRIP=${prefix}strip")
    if(CCACHE)
      list(APPEND toolchain "-DCMAKE_CXX_COMPILER_LAUNCHER=${CCACHE}")
    endif()
  else()
    fetch_from_pypi(ziglang FILES ziglang)
    file(CHMOD "${ziglang_FOLDER}/ziglang/zig" PERMISSIONS OWNER_READ OWNER_EXECUTE)
    set(compiler "${CMAKE_BINARY_DIR}/zig-c++")
    file(CONFIGURE OUTPUT "${compiler}" @ONLY CONTENT [[#!/bin/sh
export ZIG_GLOBAL_CACHE_DIR='@downloads@/zig-cache' ZIG_LOCAL_CACHE_DIR='@downloads@/zig-cache'
exec '@ziglang_FOLDER@/ziglang/zig' c++ -target aarch64-macos.14.0 "$@"
]])
    file(CHMOD "${compiler}" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(toolchain -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_SYSTEM_PROCESSOR=arm64
                  "-DCMAKE_CXX_COMPILER=${compiler}" -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY
                  -DCMAKE_LINK_DEPENDS_USE_LINKER=OFF -DCMAKE_INSTALL_NAME_TOOL=false)
  endif()
  ExternalProject_Add(
    ${platform}
    SOURCE_DIR "${CMAKE_CURRENT_LIST_DIR}/kit"
    BINARY_DIR "${CMAKE_BINARY_DIR}/${platform}"
    CMAKE_ARGS --log-level=WARNING --no-warn-unused-cli ${toolchain} "-DHEADERS=${tools}/include"
               "-DMODELWHY_PYTHON=${MODELWHY_PYTHON}" "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}"
               "-DCMAKE_INSTALL_PREFIX=${kits}/${platform}" -DCMAKE_INSTALL_MESSAGE=NEVER
               -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-O1 -DCMAKE_EXE_LINKER_FLAGS=-s
    BUILD_ALWAYS ON)
  install(DIRECTORY "${kits}/${platform}" DESTINATION devices USE_SOURCE_PERMISSIONS MESSAGE_NEVER)
endforeach()

install(DIRECTORY "${kits}/licenses" licenses ../licenses DESTINATION devices MESSAGE_NEVER
        REGEX "/(d3|mio|pugixml)\\.txt$" EXCLUDE)
install(DIRECTORY "${tools}/licenses" DESTINATION devices MESSAGE_NEVER FILES_MATCHING
        REGEX "/(fmt|nlohmann_json)\\.txt$")
