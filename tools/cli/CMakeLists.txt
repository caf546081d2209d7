keelson_program(keelson . SOURCES about.cc completion.cc main.cc
  LINK keelson_tools_drill_command keelson_tools_serve keelson_tools_edge keelson_tools_etcd keelson_tools_client keelson_tools_process
       keelson_tools_agent keelson_tools_node
       keelson_tools_recovery keelson_tools_daemon keelson_store absl::strings CLI11::CLI11 spdlog::spdlog)
if(CMAKE_BUILD_TYPE STREQUAL Release)
  target_compile_options(keelson PRIVATE -Og)
endif()
target_compile_definitions(keelson PRIVATE KEELSON_VERSION="${PROJECT_VERSION}")

if(PROJECT_IS_TOP_LEVEL)
  keelson_link_allocator(keelson)
endif()
