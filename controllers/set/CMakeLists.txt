keelson_library(PUBLIC keelson_controllers_process keelson_controllers_volume
                PRIVATE absl::random_random absl::strings)
