keelson_library(PUBLIC keelson_store nlohmann_json::nlohmann_json
                PRIVATE PkgConfig::libfyaml absl::strings)
