add_custom_target(benchmarks)
keelson_subfolders()
