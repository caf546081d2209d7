keelson_library(PUBLIC keelson_api_net keelson_controllers_process keelson_controllers_runtime
                PRIVATE keelson_controllers_node absl::random_random absl::strings PkgConfig::ldns)
