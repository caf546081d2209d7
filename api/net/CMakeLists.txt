keelson_library(
  PUBLIC keelson_store absl::flat_hash_map
  PRIVATE absl::flat_hash_set absl::inlined_vector absl::strings Boost::url OpenSSL::SSL PkgConfig::libnghttp2 spdlog::spdlog Threads::Threads
          wslay)
