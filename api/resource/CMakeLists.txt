keelson_library(PUBLIC keelson_api_kv keelson_api_schema nlohmann_json::nlohmann_json
                PRIVATE keelson_api_net keelson_api_patch absl::flat_hash_map absl::random_random
                        absl::strings absl::time PkgConfig::libxxhash spdlog::spdlog)
