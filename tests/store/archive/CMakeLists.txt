keelson_test(LINK keelson_test_past)
