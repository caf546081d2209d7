keelson_library(PUBLIC keelson_controllers_runtime
                PRIVATE keelson_api_cel keelson_api_client keelson_controllers_shim
                        absl::random_random absl::strings spdlog::spdlog)
