keelson_library(NAME example_machines PUBLIC keelson_controllers_runtime PRIVATE absl::strings)
