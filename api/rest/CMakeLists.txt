keelson_library(PUBLIC keelson_api_net keelson_api_resource
                PRIVATE keelson_api_yaml absl::strings absl::time protobuf::libprotobuf)
