keelson_library(
  PUBLIC keelson_store keelson_api_proto absl::flat_hash_map
  PRIVATE keelson_api_net PkgConfig::libcrypt OpenSSL::Crypto absl::strings absl::inlined_vector)
