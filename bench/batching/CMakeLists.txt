keelson_bench(LINK keelson_bench_support PkgConfig::rocksdb)
