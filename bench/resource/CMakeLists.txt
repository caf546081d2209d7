keelson_bench(LINK keelson_bench_support keelson_test_plane CLI11::CLI11)
add_dependencies(bench_resource keelson)
