keelson_test(RUNS_BINARY LINK keelson_controllers_plane absl::strings)
