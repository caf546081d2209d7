keelson_test(RUNS_BINARY LINK keelson_test_past nlohmann_json::nlohmann_json)
