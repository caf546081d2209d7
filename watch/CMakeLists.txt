keelson_library(PUBLIC keelson_store PRIVATE absl::flat_hash_map absl::node_hash_map)
keelson_layer()
