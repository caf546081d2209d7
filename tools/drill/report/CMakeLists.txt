keelson_library(PUBLIC keelson_store
                PRIVATE keelson_store_backup keelson_tools_client keelson_tools_recovery
                        nlohmann_json::nlohmann_json absl::strings)
