keelson_library(PUBLIC keelson_controllers_runtime absl::flat_hash_map absl::flat_hash_set
                PRIVATE keelson_api_yaml absl::strings)
