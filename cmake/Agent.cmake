# modelwhy-agent. It shares modelwhy's way of starting runners, and links none of its libraries.

set(root "${CMAKE_CURRENT_LIST_DIR}/..")
cmake_path(NORMAL_PATH root)
file(GLOB agent_sources CONFIGURE_DEPENDS RELATIVE "${root}" "${root}/agent/*.cpp")
foreach(name bytes files interrupt places readers text warden)
  list(APPEND agent_sources src/base/${name}.cpp)
endforeach()
foreach(name allowance child local_place replies runner_home)
  list(APPEND agent_sources src/device/${name}.cpp)
endforeach()
write_batches(agent "${agent_sources}" agent_batches)

add_executable(modelwhy-agent ${agent_batches})
target_include_directories(modelwhy-agent PRIVATE "${root}" "${root}/src")
target_compile_definitions(modelwhy-agent PRIVATE FMT_HEADER_ONLY)
target_compile_options(modelwhy-agent PRIVATE -O1)
