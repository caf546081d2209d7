keelson_library(PUBLIC keelson_tools_drill_engine
                PRIVATE keelson_controllers_testkit keelson_store_backup keelson_store_faults
                        absl::strings)
