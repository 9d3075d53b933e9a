# For the scripts: installs the conda-forge packages that the file `pins` names, and prints their folder.

cmake_minimum_required(VERSION 3.22)
include("${CMAKE_CURRENT_LIST_DIR}/Downloads.cmake")
fetch_from_conda_forge("${pins}" folder)
execute_process(COMMAND "${CMAKE_COMMAND}" -E echo "${folder}")
