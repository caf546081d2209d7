# An object library, so that the linker keeps the tests, which nothing calls by name.
add_library(keelson_remote_suite OBJECT suite.cc)
keelson_configure(keelson_remote_suite)
target_compile_options(keelson_remote_suite PRIVATE -O0)
target_link_libraries(keelson_remote_suite PUBLIC keelson_api_remote keelson_test_support)
