keelson_bench(LINK keelson_bench_support keelson_api_access keelson_api_client keelson_controllers_node
                   keelson_controllers_process keelson_tools_daemon)
add_dependencies(bench_nodes keelson)
