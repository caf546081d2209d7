keelson_test(RUNS_BINARY LINK keelson_test_plane keelson_api_proto absl::strings)
