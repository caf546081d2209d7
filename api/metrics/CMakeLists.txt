keelson_library(PUBLIC fmt::fmt)
