keelson_test(RUNS_BINARY LINK keelson_test_process absl::strings)
add_dependencies(test_tools_drill_commands file_keeper_drill)

# One test for each drill that the binary lists, so that ctest can run them side by side.
file(GENERATE OUTPUT built_in_drills.cmake INPUT built_in_drills.cmake.in)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES
             ${CMAKE_CURRENT_BINARY_DIR}/built_in_drills.cmake)
