keelson_library(PUBLIC keelson_controllers_runtime
                PRIVATE keelson_controllers_deletion keelson_store_backup keelson_store_faults)
