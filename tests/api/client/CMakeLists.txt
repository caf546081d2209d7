keelson_test(LINK keelson_api_client)
