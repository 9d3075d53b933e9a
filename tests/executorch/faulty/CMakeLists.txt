# The command line's own objects, linked with a writer that makes mistakes on request. Since that
# defines write_pte, the linker does not take the library's.
add_library(sound_writer OBJECT "${PROJECT_SOURCE_DIR}/src/formats/executorch/writer.cpp")
target_compile_definitions(sound_writer PRIVATE write_pte=write_sound_pte)
target_link_libraries(sound_writer PRIVATE modelwhy_core executorch_schemas)

add_executable(modelwhy-faulty faulty_writer.cpp)
target_link_libraries(modelwhy-faulty PRIVATE sound_writer modelwhy_main executorch_schemas)
