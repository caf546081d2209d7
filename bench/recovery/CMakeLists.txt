keelson_bench(LINK keelson_bench_support CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(bench_recovery keelson)
