keelson_test(RUNS_BINARY LINK keelson_test_past keelson_api_recovery absl::strings)
