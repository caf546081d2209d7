keelson_library(PUBLIC keelson_controllers_runtime keelson_controllers_process
                PRIVATE keelson_api_net absl::random_random absl::strings PkgConfig::ldns
                        spdlog::spdlog)
