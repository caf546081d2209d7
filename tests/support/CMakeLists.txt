keelson_library(NAME keelson_test_support PUBLIC keelson_store GTest::gmock PRIVATE absl::strings)
target_compile_definitions(keelson_test_support PRIVATE
  KEELSON_SOURCE_FROM_BUILD="$<PATH:RELATIVE_PATH,${PROJECT_SOURCE_DIR},${PROJECT_BINARY_DIR}>")
