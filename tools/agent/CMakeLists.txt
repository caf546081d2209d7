keelson_library(PRIVATE keelson_controllers_agent keelson_controllers_process keelson_tools_node
                        keelson_tools_daemon keelson_tools_service CLI11::CLI11 spdlog::spdlog)
