keelson_program(example_store examples SOURCES main.cc LINK keelson_store keelson_watch)
