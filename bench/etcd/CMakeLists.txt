keelson_bench(LINK keelson_bench_support CLI11::CLI11)
add_dependencies(bench_etcd keelson)
