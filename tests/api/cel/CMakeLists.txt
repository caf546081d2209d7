keelson_test(LINK keelson_api_cel keelson_schema_script)
keelson_fuzzer(cel LINK keelson_api_cel)
