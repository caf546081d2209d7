keelson_library(PUBLIC keelson_api_kv keelson_tools_drill_report keelson_controllers_shim
                PRIVATE keelson_api_resource keelson_controllers_process
                        absl::strings)
