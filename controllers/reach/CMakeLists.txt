keelson_library(PUBLIC keelson_controllers_runtime keelson_api_rest
                PRIVATE keelson_controllers_process absl::cleanup absl::strings spdlog::spdlog)
