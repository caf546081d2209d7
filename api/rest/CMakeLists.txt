keelson_library(PUBLIC keelson_api_net keelson_api_resource
                PRIVATE keelson_api_yaml absl::strings absl::time)
target_include_directories(keelson_api_rest SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
