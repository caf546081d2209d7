keelson_library(PUBLIC keelson_tools_drill_engine
                PRIVATE keelson_tools_drill_steps keelson_controllers_shim)
