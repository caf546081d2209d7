keelson_library(PRIVATE keelson_api_access keelson_controllers_placement keelson_controllers_plane
                        keelson_controllers_shim keelson_tools_client keelson_tools_serve CLI11::CLI11)
