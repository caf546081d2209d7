keelson_test(LINK keelson_kv_suite)
