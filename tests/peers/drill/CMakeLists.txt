keelson_test(RUNS_BINARY)
