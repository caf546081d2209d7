keelson_library(PUBLIC keelson_store PRIVATE spdlog::spdlog)
