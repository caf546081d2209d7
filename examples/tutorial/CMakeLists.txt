keelson_program(file_keeper examples SOURCES main.cc LINK keelson_controllers_plane)
