keelson_library(
  PUBLIC keelson_store_backup
  PRIVATE spdlog::spdlog absl::flat_hash_map absl::flat_hash_set absl::strings
          Threads::Threads)
