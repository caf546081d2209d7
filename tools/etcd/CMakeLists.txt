keelson_library(PRIVATE keelson_store CLI11::CLI11)
