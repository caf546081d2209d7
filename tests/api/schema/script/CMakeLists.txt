keelson_library(NAME keelson_schema_script PUBLIC keelson_api_schema keelson_test_support
                PRIVATE absl::strings)
