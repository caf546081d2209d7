keelson_library(PUBLIC keelson_tools_drill_engine
                PRIVATE keelson_controllers_service absl::strings PkgConfig::ldns)
