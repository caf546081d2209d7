keelson_library(PUBLIC keelson_api_net keelson_controllers_shim PRIVATE absl::strings)
