keelson_library(PUBLIC keelson_store)
