keelson_test(RUNS_BINARY LINK keelson_test_cluster keelson_test_controllers keelson_api_kubeconfig
                              keelson_test_agent)
