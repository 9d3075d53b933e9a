# Lays out the Python package's native part:
#
#   modelwhy/modelwhy, modelwhy/modelwhy-run   beside runners/, as in a build tree
#   modelwhy/lib/                              every shared library but the system's C and C++ ones
#   modelwhy/licenses/
#
# The libraries are loaded by these two programs alone, so they never meet those of a Python package.

if(APPLE)
  set_target_properties(modelwhy modelwhy-run PROPERTIES INSTALL_RPATH "@loader_path/lib")
else()
  set_target_properties(modelwhy modelwhy-run PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  # An RPATH, unlike a RUNPATH, also serves the libraries' own needs, and outranks LD_LIBRARY_PATH.
  target_link_options(modelwhy PRIVATE LINKER:--disable-new-dtags)
  target_link_options(modelwhy-run PRIVATE LINKER:--disable-new-dtags)
endif()

install(TARGETS modelwhy modelwhy-run DESTINATION modelwhy)
install(DIRECTORY licenses DESTINATION modelwhy)
install(FILES LICENSE DESTINATION modelwhy/licenses)
install(FILES "${EXECUTORCH_DIR}/executorch-${EXECUTORCH_VERSION}.dist-info/licenses/LICENSE"
        DESTINATION modelwhy/licenses RENAME ExecuTorch.txt)
file(ARCHIVE_EXTRACT INPUT "${coreml_wheel}" DESTINATION "${coreml_generated}" PATTERNS "*/LICENSE.txt")
install(FILES "${coreml_generated}/coremltools-${COREMLTOOLS_VERSION}.dist-info/licenses/LICENSE.txt"
        DESTINATION modelwhy/licenses RENAME coremltools.txt)

# A file of each system package that is compiled or embedded into the programs, for its licence.
foreach(header CLI/CLI.hpp flatbuffers/flatbuffers.h nlohmann/json.hpp toml++/toml.h)
  find_file(header_${header} ${header} REQUIRED)
  list(APPEND MODELWHY_EMBEDDED "${header_${header}}")
endforeach()

install(CODE "
  set(programs [[$<TARGET_FILE:modelwhy>;$<TARGET_FILE:modelwhy-run>]])
  set(embedded [[${MODELWHY_EMBEDDED}]])
  set(python [[${MODELWHY_PYTHON}]])")
install(SCRIPT "${CMAKE_CURRENT_LIST_DIR}/bundle.cmake")
