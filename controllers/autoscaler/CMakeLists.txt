keelson_library(PUBLIC keelson_controllers_reach keelson_controllers_runtime
                PRIVATE keelson_controllers_process keelson_controllers_service
                        keelson_controllers_set)
