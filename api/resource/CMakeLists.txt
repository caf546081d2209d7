keelson_library(PUBLIC keelson_api_kv keelson_api_schema absl::flat_hash_map
                       nlohmann_json::nlohmann_json
                PRIVATE keelson_api_net keelson_api_patch absl::random_random absl::strings
                        absl::time PkgConfig::re2 spdlog::spdlog)
