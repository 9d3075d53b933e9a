# Lays out the Python package's native part:
#
#   modelwhy/modelwhy, modelwhy/modelwhy-run   beside runners/, as in a build tree
#   modelwhy/modelwhy-sandbox.so               which the runners in Python load
#   modelwhy/lib/                              the shared libraries that are not the system's
#   modelwhy/licenses/
#
# The libraries are loaded by these two programs alone, so they never meet those of a Python package.

if(APPLE)
  # conda-forge's libraries look for libc++ on this path too.
  set_target_properties(modelwhy modelwhy-run PROPERTIES INSTALL_RPATH "@loader_path/lib;/usr/lib")
else()
  set_target_properties(modelwhy modelwhy-run PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  # An RPATH, unlike a RUNPATH, also serves the libraries' own needs, and outranks LD_LIBRARY_PATH.
  target_link_options(modelwhy PRIVATE LINKER:--disable-new-dtags)
  target_link_options(modelwhy-run PRIVATE LINKER:--disable-new-dtags)
endif()

install(TARGETS modelwhy modelwhy-run modelwhy-sandbox DESTINATION modelwhy)
install(DIRECTORY licenses DESTINATION modelwhy)
install(FILES LICENSE DESTINATION modelwhy/licenses)
install(FILES "${executorch_FOLDER}/executorch-${executorch_VERSION}.dist-info/licenses/LICENSE"
        DESTINATION modelwhy/licenses RENAME ExecuTorch.txt)
install(FILES "${coremltools_FOLDER}/coremltools-${coremltools_VERSION}.dist-info/licenses/LICENSE.txt"
        DESTINATION modelwhy/licenses RENAME coremltools.txt)
install(FILES "${csv_folder}/LICENSE" DESTINATION modelwhy/licenses RENAME csv-parser.txt)

set(bundled_from "${sdk}/lib")
if(libraries)
  list(APPEND bundled_from "${libraries}/lib" "${libraries}/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
  # Without those that are not shipped, or whose whole text is in licenses/.
  install(DIRECTORY "${libraries}/licenses" DESTINATION modelwhy OPTIONAL
          REGEX "/(ca-certificates|d3|eigen|gtest|libcxx|pugixml|zlib)\\.txt$" EXCLUDE)
endif()
install(CODE "
  set(programs [[$<TARGET_FILE:modelwhy>;$<TARGET_FILE:modelwhy-run>]])
  set(bundled_from [[${bundled_from}]])")
install(SCRIPT "${CMAKE_CURRENT_LIST_DIR}/bundle.cmake")
