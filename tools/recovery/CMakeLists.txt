keelson_library(PRIVATE keelson_api_recovery keelson_tools_client absl::strings CLI11::CLI11)
