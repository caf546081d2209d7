keelson_library(PUBLIC keelson_controllers_leader keelson_controllers_node keelson_controllers_process
                PRIVATE keelson_controllers_volume absl::strings spdlog::spdlog)
