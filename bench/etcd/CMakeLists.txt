keelson_bench(LINK keelson_bench_support nlohmann_json::nlohmann_json PkgConfig::re2)
add_dependencies(bench_etcd keelson)
