keelson_bench(LINK keelson_bench_support keelson_api_yaml keelson_controllers_plane)
# As the binary does, and as docs/embedding.md advises.
find_package(mimalloc CONFIG REQUIRED)
target_link_libraries(bench_controllers PRIVATE mimalloc)
