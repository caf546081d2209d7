keelson_library(PUBLIC keelson_tools_drill_engine
                PRIVATE keelson_api_access keelson_api_yaml keelson_controllers_plane
                        keelson_controllers_process
                        keelson_controllers_testkit keelson_store_faults keelson_tools_client
                        absl::strings absl::time PkgConfig::re2 spdlog::spdlog)
