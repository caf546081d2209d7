keelson_library(PUBLIC keelson_tools_drill_lab keelson_tools_drill_check keelson_tools_drill_report
                       keelson_api_client
                PRIVATE keelson_api_cel keelson_api_remote keelson_api_yaml keelson_controllers_plane
                        keelson_store_archive keelson_tools_client absl::strings absl::time
                        PkgConfig::re2)
