keelson_test(LINK keelson_test_past keelson_watch spdlog::spdlog)
