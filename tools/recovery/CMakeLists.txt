keelson_library(PRIVATE keelson_api_recovery absl::strings absl::time CLI11::CLI11)
