keelson_library(PRIVATE CLI11::CLI11)
