keelson_bench(LINK keelson_watch keelson_test_support benchmark::benchmark)
