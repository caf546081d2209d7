keelson_library(PUBLIC keelson_store_archive keelson_api_kv keelson_api_net nlohmann_json::nlohmann_json
                PRIVATE keelson_api_cel keelson_api_metrics absl::strings absl::time spdlog::spdlog)
