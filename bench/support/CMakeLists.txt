keelson_library(NAME keelson_bench_support
  PUBLIC keelson_api_net keelson_test_support
  PRIVATE absl::strings CLI11::CLI11 keelson_test_certificates nlohmann_json::nlohmann_json PkgConfig::libnghttp2)
set_target_properties(keelson_bench_support PROPERTIES EXCLUDE_FROM_ALL ON)
