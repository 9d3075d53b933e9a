# modelwhy-run, and its sandbox once more as modelwhy-sandbox.so, for the runners in Python.

set(runner "${CMAKE_CURRENT_LIST_DIR}/../runner")
cmake_path(NORMAL_PATH runner)

if(APPLE)
  set(sandbox_sources "${runner}/sandbox/macos.cpp")
else()
  file(GLOB sandbox_sources CONFIGURE_DEPENDS "${runner}/sandbox/linux*.cpp")
endif()
add_library(sandbox OBJECT ${sandbox_sources})
set_target_properties(sandbox PROPERTIES POSITION_INDEPENDENT_CODE ON)

add_library(modelwhy-sandbox SHARED)
target_link_libraries(modelwhy-sandbox PRIVATE sandbox)
set_target_properties(modelwhy-sandbox PROPERTIES PREFIX "" SUFFIX .so)
# The system's C++ library must not get into a Python before the one that its packages bring.
target_link_options(modelwhy-sandbox PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--as-needed>)

file(GLOB runner_sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" "${runner}/*.cpp")
add_executable(modelwhy-run)
add_in_batches(modelwhy-run ${runner_sources})
target_link_libraries(modelwhy-run PRIVATE sandbox executorch_runtime nlohmann_json::nlohmann_json)
