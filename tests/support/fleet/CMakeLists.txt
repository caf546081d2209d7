# A test that links this must say RUNS_BINARY.
keelson_library(NAME keelson_test_fleet PUBLIC keelson_test_plane keelson_test_process)
