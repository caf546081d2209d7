keelson_library(PUBLIC keelson_controllers_runtime PRIVATE absl::random_random absl::strings)
