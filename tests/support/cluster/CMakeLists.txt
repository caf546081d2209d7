keelson_library(NAME keelson_test_cluster PUBLIC keelson_test_plane keelson_api_remote
                keelson_test_resource keelson_tools_drill_features_cluster)
