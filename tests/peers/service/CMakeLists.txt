keelson_test(RUNS_BINARY LINK keelson_test_agent keelson_test_plane absl::strings)
