keelson_library(PUBLIC keelson_controllers_node keelson_controllers_runtime keelson_controllers_shim keelson_api_rest
                PRIVATE keelson_controllers_volume absl::cleanup absl::random_random absl::strings spdlog::spdlog)
