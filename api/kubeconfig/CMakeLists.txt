keelson_library(PUBLIC keelson_api_net keelson_store
                PRIVATE keelson_api_resource keelson_api_yaml absl::strings)
