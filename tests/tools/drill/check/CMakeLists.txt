keelson_test(RUNS_BINARY LINK keelson_tools_drill_check keelson_api_remote keelson_controllers_plane
                              keelson_store_faults keelson_test_past keelson_test_plane)
