keelson_test(LINK keelson_controllers_service keelson_controllers_node keelson_controllers_testkit
                  PkgConfig::ldns)
keelson_fuzzer(dns LINK keelson_controllers_service PkgConfig::ldns)
