# Compiles the sources of a folder together. Most of a small file's time goes to the headers and
# templates that its neighbours use too. CMake's own unity files name their sources by absolute
# paths, which would keep ccache from sharing objects between checkouts.

option(MODELWHY_BATCHES "Compile the sources of each folder in batches" ON)
set(most_in_a_batch 16) # an edit then waits about 15 seconds for its batch

# Adds the sources, given from the project's root, to `target`. Those in `lightly_optimized` folders
# get -O1, which compiles faster. Those in `fully_inlined` get back the inlining that GCC
# limits in a large unit.
function(add_in_batches target)
  set(folders)
  foreach(source IN LISTS ARGN)
    get_filename_component(folder "${source}" DIRECTORY)
    if(source MATCHES "_test\\.cpp$")
      set(folder unit-tests)
    endif()
    list(APPEND folders "${folder}")
    list(APPEND sources_in_${folder} "${source}")
  endforeach()
  list(REMOVE_DUPLICATES folders)

  foreach(folder IN LISTS folders)
    set(files ${sources_in_${folder}})
    if(MODELWHY_BATCHES)
      write_batches("${folder}" "${files}" files)
    endif()
    target_sources(${target} PRIVATE ${files})
    if(folder IN_LIST lightly_optimized AND CMAKE_CXX_FLAGS_RELEASE MATCHES -O2)
      set_source_files_properties(${files} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
    elseif(folder IN_LIST fully_inlined AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
      set_source_files_properties(${files} PROPERTIES COMPILE_OPTIONS --param=inline-unit-growth=150)
    endif()
  endforeach()
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
endfunction()

function(write_batches folder sources result)
  list(LENGTH sources count)
  math(EXPR batch_count "(${count} + ${most_in_a_batch} - 1) / ${most_in_a_batch}")
  math(EXPR size "(${count} + ${batch_count} - 1) / ${batch_count}")
  string(REPLACE / - name "${folder}")
  set(batches)
  foreach(number RANGE 1 ${batch_count})
    math(EXPR first "(${number} - 1) * ${size}")
    list(SUBLIST sources ${first} ${size} lines)
    list(TRANSFORM lines REPLACE ".+" "#include \"\\0\"\n")
    list(JOIN lines "" text)
    set(batch "${CMAKE_BINARY_DIR}/batches/${name}-${number}.cpp")
    file(CONFIGURE OUTPUT "${batch}" CONTENT "${text}")
    list(APPEND batches "${batch}")
  endforeach()
  set(${result} ${batches} PARENT_SCOPE)
endfunction()
