# Fetches what cmake/pins names into the cache, once. A folder's name holds a hash of its pins.

if(DEFINED ENV{MODELWHY_CACHE})
  set(downloads "$ENV{MODELWHY_CACHE}/downloads")
else()
  set(downloads "$ENV{HOME}/.cache/modelwhy/downloads")
endif()

# Sets `folder` to the place for `pins` and the further arguments, and holds it until the calling
# function returns.
macro(claim_download name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${pins}")
  file(READ "${pins}" pinned)
  string(SHA256 key "${pinned}${ARGN}")
  string(SUBSTRING "${key}" 0 12 key)
  set(folder "${downloads}/${name}-${key}")
  file(LOCK "${folder}.lock" GUARD FUNCTION)
endmacro()

# Unpacks the archive that pins/NAME.txt names, or its FILES, and sets NAME_FOLDER and NAME_VERSION.
# A wheel is taken for PLATFORM, or else for this machine. pip checks the hash, and takes the
# user's own settings: PIP_NO_INDEX and PIP_FIND_LINKS make it work offline.
function(fetch_from_pypi name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" PLATFORM FILES)
  set(pins "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/pins/${name}.txt")
  claim_download(${name} ${ARGN})
  string(REGEX MATCH "==([0-9.]+)" version "${pinned}")
  set(${name}_VERSION ${CMAKE_MATCH_1} PARENT_SCOPE)
  set(${name}_FOLDER "${folder}" PARENT_SCOPE)
  if(EXISTS "${folder}")
    return()
  endif()

  message(STATUS "Downloading ${name}${version}")
  if(_PLATFORM)
    # No Python code of such a wheel is run, so it need not suit this machine's Python.
    set(wheel_for --platform ${_PLATFORM} --python-version 3.11)
  endif()
  file(REMOVE_RECURSE "${folder}.partial")
  execute_process(
    COMMAND "${MODELWHY_PYTHON}" -m pip download --quiet --disable-pip-version-check --no-deps
            --require-hashes ${wheel_for} --dest "${folder}.partial" --requirement "${pins}"
    COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB archive "${folder}.partial/*")
  file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${folder}.partial" PATTERNS ${_FILES})
  file(REMOVE "${archive}")
  file(RENAME "${folder}.partial" "${folder}")
endfunction()

# Installs the packages that the file `pins` names, and sets `result` to their folder.
function(fetch_from_conda_forge pins result)
  claim_download(conda-forge)
  set(${result} "${folder}" PARENT_SCOPE)
  if(EXISTS "${folder}/licenses") # which are written last
    return()
  endif()

  fetch_from_pypi(py-rattler FILES *)
  message(STATUS "Downloading libraries from conda-forge")
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env "PYTHONPATH=${py-rattler_FOLDER}" "${MODELWHY_PYTHON}"
            "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/conda_forge.py" "${pins}" "${folder}"
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "The libraries could not be had from conda-forge. To use the system's own, "
                        "set MODELWHY_LIBRARIES=system; CONTRIBUTING.md lists them.")
  endif()
endfunction()
