# Run at install time by Wheel.cmake: copies the programs' shared libraries, and their licences.

set(package "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/modelwhy")
file(GET_RUNTIME_DEPENDENCIES
     EXECUTABLES ${programs}
     RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so" "^ld-linux" "^/usr/lib/" "^/System/")

file(MAKE_DIRECTORY "${package}/lib")
foreach(library IN LISTS libraries)
  get_filename_component(name "${library}" NAME)
  if(NOT name MATCHES "^libexecutorch")
    list(APPEND embedded "${library}")
    if(name MATCHES "\\.dylib$")
      continue() # Homebrew's are named by absolute paths; delocate rewrites those for a release
    endif()
  endif()
  file(COPY_FILE "${library}" "${package}/lib/${name}") # a wheel cannot hold symbolic links
endforeach()

execute_process(COMMAND "${python}" "${CMAKE_CURRENT_LIST_DIR}/copy_licenses.py" "${package}/licenses" ${embedded}
                COMMAND_ERROR_IS_FATAL ANY)
