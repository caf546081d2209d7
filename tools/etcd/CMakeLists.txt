keelson_library(
  PUBLIC keelson_api_etcd keelson_api_recovery
  PRIVATE keelson_api_yaml keelson_tools_daemon spdlog::spdlog absl::strings absl::time)
