keelson_library(NAME keelson_bench_support
  PUBLIC keelson_api_net keelson_test_support
  PRIVATE absl::strings PkgConfig::libnghttp2)
set_target_properties(keelson_bench_support PROPERTIES EXCLUDE_FROM_ALL ON)
