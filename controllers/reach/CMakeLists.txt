keelson_library(PUBLIC keelson_controllers_runtime keelson_api_rest
                PRIVATE keelson_api_client keelson_controllers_process absl::random_random spdlog::spdlog)
