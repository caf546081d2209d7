keelson_library(PUBLIC nlohmann_json::nlohmann_json tl::expected absl::time absl::function_ref absl::int128
                PRIVATE absl::flat_hash_map absl::inlined_vector absl::strings fmt::fmt PkgConfig::re2)
