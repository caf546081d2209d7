keelson_library(PUBLIC keelson_tools_drill_engine PRIVATE absl::strings)
