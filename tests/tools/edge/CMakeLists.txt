keelson_test(RUNS_BINARY LINK keelson_api_access keelson_controllers_edge keelson_test_fleet
                              keelson_tools_drill_lab)
