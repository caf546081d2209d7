keelson_library(NAME keelson_test_process
                PUBLIC keelson_controllers_shim keelson_test_support PRIVATE absl::strings)
