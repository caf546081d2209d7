keelson_library(PUBLIC keelson_controllers_plane
                PRIVATE keelson_controllers_node
                        keelson_tools_client keelson_tools_drill_lab keelson_tools_drill_report
                        keelson_tools_recovery absl::flat_hash_map absl::hash absl::strings CLI11::CLI11)
