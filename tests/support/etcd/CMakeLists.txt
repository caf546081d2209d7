keelson_library(NAME keelson_test_etcd
  PUBLIC keelson_test_support keelson_api_etcd nlohmann_json::nlohmann_json)
