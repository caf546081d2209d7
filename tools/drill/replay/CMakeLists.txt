keelson_library(PUBLIC keelson_controllers_plane
                PRIVATE keelson_api_cel keelson_api_rest keelson_api_yaml keelson_controllers_leader
                        keelson_store_faults keelson_tools_client
                        keelson_tools_drill_lab keelson_tools_drill_rehearse
                        keelson_tools_drill_report keelson_tools_recovery absl::strings CLI11::CLI11)
