find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
keelson_library(
  PUBLIC keelson_store
  PRIVATE Boost::headers OpenSSL::Crypto PkgConfig::libxxhash spdlog::spdlog absl::flat_hash_map
          absl::random_random absl::strings absl::time Threads::Threads)
target_include_directories(keelson_store_backup SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
