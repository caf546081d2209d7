keelson_library(
  PUBLIC keelson_api_auth keelson_api_net keelson_watch
  PRIVATE keelson_api_metrics keelson_store_backup nlohmann_json::nlohmann_json spdlog::spdlog absl::strings
          absl::flat_hash_map absl::inlined_vector PkgConfig::libxxhash)
