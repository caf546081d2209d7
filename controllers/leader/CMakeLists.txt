keelson_library(PUBLIC keelson_api_kv
                PRIVATE keelson_api_resource absl::random_random spdlog::spdlog)
