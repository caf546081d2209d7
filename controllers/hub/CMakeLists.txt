keelson_library(PUBLIC keelson_controllers_leader keelson_controllers_summary keelson_api_rest
                PRIVATE absl::strings absl::time spdlog::spdlog)
