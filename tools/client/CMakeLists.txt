keelson_library(PUBLIC keelson_api_client
                PRIVATE keelson_api_access keelson_api_recovery keelson_api_yaml keelson_controllers_runtime CLI11::CLI11
                        absl::strings absl::time)
