keelson_library(PUBLIC nlohmann_json::nlohmann_json tl::expected absl::time
                PRIVATE absl::flat_hash_map absl::strings fmt::fmt PkgConfig::re2)
