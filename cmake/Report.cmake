# Compiles the HTML report's page into modelwhy_core, with d3 and dagre. Those come from Debian's
# packages, or else from npm, which puts the same releases in the cache.

set(js_modules "${MODELWHY_CACHE}/js/node_modules")
if(EXISTS /usr/share/nodejs/d3/dist/d3.min.js AND EXISTS /usr/share/nodejs/dagre/dist/dagre.min.js)
  set(js_modules /usr/share/nodejs)
elseif(NOT EXISTS "${js_modules}/d3/dist/d3.min.js" OR NOT EXISTS "${js_modules}/dagre/dist/dagre.min.js")
  find_program(NPM npm)
  if(NOT NPM)
    message(FATAL_ERROR "The HTML report needs the packages node-d3 and node-dagre-layout, or npm")
  endif()
  message(STATUS "Downloading d3 and dagre")
  execute_process(
    COMMAND "${NPM}" install --silent --ignore-scripts --no-audit --prefix "${MODELWHY_CACHE}/js"
            d3@5.16.0 dagre@0.8.5
    COMMAND_ERROR_IS_FATAL ANY)
endif()

set(report_page "${CMAKE_BINARY_DIR}/generated/report_page.cpp")
set(report_notices "${CMAKE_BINARY_DIR}/generated/d3-and-dagre.txt")
file(GLOB report_sources CONFIGURE_DEPENDS src/report/html/page/*)
add_custom_command(
  OUTPUT "${report_page}" "${report_notices}"
  COMMAND "${MODELWHY_PYTHON}" "${CMAKE_CURRENT_LIST_DIR}/embed_report.py"
          "${PROJECT_SOURCE_DIR}/src/report/html/page" "${js_modules}" "${report_page}" "${report_notices}"
  DEPENDS ${report_sources} "${CMAKE_CURRENT_LIST_DIR}/embed_report.py"
          "${js_modules}/d3/dist/d3.min.js" "${js_modules}/dagre/dist/dagre.min.js")
target_sources(modelwhy_core PRIVATE "${report_page}")

if(SKBUILD)
  install(FILES "${report_notices}" DESTINATION modelwhy/licenses)
endif()
