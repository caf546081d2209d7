keelson_library(PUBLIC keelson_store nlohmann_json::nlohmann_json
                PRIVATE PkgConfig::yaml-0.1 absl::strings)
