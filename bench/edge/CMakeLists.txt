keelson_bench(LINK keelson_bench_support keelson_api_access keelson_controllers_edge keelson_test_fleet
                   keelson_tools_daemon)
