keelson_test(LINK keelson_api_yaml)
keelson_fuzzer(yaml LINK keelson_api_yaml)
