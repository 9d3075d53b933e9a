# Run at install time by Wheel.cmake: copies the shared libraries that `programs` load from the
# folders `bundled_from`.

set(destination "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/modelwhy/lib")
file(GET_RUNTIME_DEPENDENCIES
     EXECUTABLES ${programs}
     RESOLVED_DEPENDENCIES_VAR libraries
     DIRECTORIES ${bundled_from}
     PRE_EXCLUDE_REGEXES "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so" "^ld-linux"
                         "libc\\+\\+" "^/usr/lib/" "^/System/")

file(MAKE_DIRECTORY "${destination}")
foreach(library IN LISTS libraries)
  get_filename_component(name "${library}" NAME)
  find_file(own_${name} "${name}" PATHS ${bundled_from} NO_DEFAULT_PATH NO_CACHE)
  if(own_${name})
    file(COPY_FILE "${own_${name}}" "${destination}/${name}") # a wheel cannot hold symbolic links
  endif()
endforeach()
