keelson_test(RUNS_BINARY LINK keelson_test_plane keelson_api_yaml absl::strings)
