keelson_library(
  PUBLIC tl::expected fmt::fmt absl::any_invocable absl::function_ref
  PRIVATE PkgConfig::rocksdb PkgConfig::libxxhash spdlog::spdlog absl::btree absl::flat_hash_map
          absl::strings Threads::Threads)
keelson_layer()
