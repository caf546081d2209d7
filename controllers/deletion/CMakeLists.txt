keelson_library(PUBLIC keelson_controllers_runtime PRIVATE absl::strings)
