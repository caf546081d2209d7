keelson_library(PRIVATE keelson_api_access keelson_controllers_node keelson_tools_client
                        absl::strings CLI11::CLI11)
