keelson_bench(LINK keelson_bench_support keelson_test_plane absl::cleanup)
add_dependencies(bench_recovery keelson)
