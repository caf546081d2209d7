keelson_library(PRIVATE keelson_api_recovery absl::strings CLI11::CLI11)
