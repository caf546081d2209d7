# An object library, so that the linker keeps the tests, which nothing calls by name.
add_library(keelson_kv_suite OBJECT model.cc suite.cc history_suite.cc)
keelson_configure(keelson_kv_suite)
target_compile_options(keelson_kv_suite PRIVATE -O0)
target_link_libraries(keelson_kv_suite PUBLIC keelson_api_kv keelson_test_support)
