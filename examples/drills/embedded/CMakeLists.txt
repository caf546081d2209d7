keelson_program(file_keeper_drill examples SOURCES main.cc
                LINK keelson_tools_drill_command keelson_controllers_runtime)
