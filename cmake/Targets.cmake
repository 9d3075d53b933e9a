# Compiles in the tables of src/target. The first is the default.

set(target_tables)
foreach(name x86-avx512 x86-avx2 arm-neon arm-sme2)
  set(path "${PROJECT_SOURCE_DIR}/src/target/${name}.json")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
  file(READ "${path}" table)
  string(APPEND target_tables "R\"json(${table})json\",\n")
endforeach()
file(CONFIGURE OUTPUT "${coreml_generated}/target_tables.h" @ONLY CONTENT [[
#pragma once
constexpr const char* kTargetTables[] = {@target_tables@};
]])
