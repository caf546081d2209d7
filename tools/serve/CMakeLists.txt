keelson_library(PRIVATE keelson_controllers_plane keelson_tools_client keelson_tools_daemon
                        CLI11::CLI11 spdlog::spdlog)
