# modelwhy-run alone, for aarch64. emulated.py builds it.

cmake_minimum_required(VERSION 3.22)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
project(emulated LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
find_package(nlohmann_json REQUIRED)
foreach(part Downloads ExecuTorch Batches Runner)
  include(../../cmake/${part}.cmake)
endforeach()
