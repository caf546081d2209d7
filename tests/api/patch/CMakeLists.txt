keelson_test(LINK keelson_api_patch)
keelson_fuzzer(patch LINK keelson_api_patch)
