keelson_test(LINK keelson_store_faults spdlog::spdlog)
