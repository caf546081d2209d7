keelson_library(PUBLIC keelson_controllers_process keelson_controllers_reach
                       keelson_controllers_volume
                PRIVATE keelson_controllers_leader keelson_controllers_node
                        absl::random_random absl::strings PkgConfig::re2)
