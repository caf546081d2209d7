keelson_library(PUBLIC keelson_api_cel keelson_store
                PRIVATE absl::flat_hash_map absl::strings PkgConfig::re2 simdjson::simdjson)
