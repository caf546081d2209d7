keelson_library(NAME keelson_test_resource PUBLIC keelson_test_support keelson_api_resource
                GTest::gmock PRIVATE keelson_api_yaml)
