keelson_library(PUBLIC keelson_api_schema PRIVATE absl::flat_hash_map absl::strings)
