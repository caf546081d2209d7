keelson_test(RUNS_BINARY LINK keelson_test_past keelson_test_plane keelson_tools_drill_rehearse
                              keelson_tools_drill_replay)
