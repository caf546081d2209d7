keelson_library(PUBLIC keelson_api_kv keelson_api_net PRIVATE keelson_api_proto absl::strings spdlog::spdlog)
