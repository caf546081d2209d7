keelson_test(LINK keelson_api_access keelson_api_client keelson_controllers_agent
                  keelson_controllers_process keelson_controllers_volume keelson_test_resource)
