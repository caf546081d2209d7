keelson_test(LINK keelson_tools_drill_check nlohmann_json::nlohmann_json Boost::headers)
