# A test that links this must say RUNS_BINARY.
keelson_library(NAME keelson_test_plane PUBLIC keelson_test_support keelson_api_client
                PRIVATE keelson_api_kubeconfig)
