keelson_library(PRIVATE keelson_controllers_plane keelson_tools_client keelson_tools_daemon
                        keelson_tools_node keelson_tools_service CLI11::CLI11 spdlog::spdlog)
