keelson_test(LINK keelson_controllers_plane spdlog::spdlog)
