keelson_test(LINK keelson_controllers_set keelson_controllers_testkit
                  keelson_controllers_volume_keeper)
