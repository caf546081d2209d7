keelson_test(RUNS_BINARY LINK keelson_controllers_process keelson_controllers_reach keelson_test_plane
                              keelson_test_process)
