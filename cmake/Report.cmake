# Compiles the HTML report's page into modelwhy_core, with the modules of d3 that it uses.

set(report_page "${CMAKE_BINARY_DIR}/generated/report_page.cpp")
set(d3_licence "${PROJECT_SOURCE_DIR}/licenses/d3.txt")
file(GLOB report_sources CONFIGURE_DEPENDS src/report/html/page/*)
add_custom_command(
  OUTPUT "${report_page}"
  COMMAND "${MODELWHY_PYTHON}" "${CMAKE_CURRENT_LIST_DIR}/embed_report.py"
          "${PROJECT_SOURCE_DIR}/src/report/html/page" "${D3_MODULES}" "${d3_licence}" "${report_page}"
  DEPENDS ${report_sources} "${CMAKE_CURRENT_LIST_DIR}/embed_report.py" "${d3_licence}")
target_sources(modelwhy_core PRIVATE "${report_page}")
