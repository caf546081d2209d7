keelson_library(PUBLIC keelson_api_access keelson_api_net keelson_controllers_placement
                PRIVATE keelson_api_client absl::random_random absl::strings spdlog::spdlog)
