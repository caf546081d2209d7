keelson_test(RUNS_BINARY LINK keelson_controllers_plane keelson_controllers_set keelson_test_agent
                              keelson_test_process)
