keelson_test(LINK keelson_controllers_autoscaler keelson_controllers_process keelson_controllers_set
                  keelson_controllers_testkit)
