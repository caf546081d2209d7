keelson_library(PUBLIC keelson_tools_drill_engine
                PRIVATE keelson_controllers_set keelson_controllers_testkit
                        keelson_controllers_volume_keeper absl::strings)
