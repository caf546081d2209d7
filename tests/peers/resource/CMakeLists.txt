# The very objects of tests/api/resource, with another store under their fixture.
keelson_test(LINK keelson_test_cluster keelson_test_controllers)
target_sources(test_peers_resource PRIVATE $<TARGET_OBJECTS:test_api_resource>)
