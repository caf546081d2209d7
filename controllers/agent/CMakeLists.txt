keelson_library(PUBLIC keelson_controllers_node keelson_controllers_runtime keelson_controllers_service
                       absl::node_hash_map
                PRIVATE keelson_api_access keelson_api_client keelson_controllers_process
                        keelson_controllers_reach keelson_controllers_volume_keeper
                        absl::strings spdlog::spdlog)
