# Each folder in ../features gives its .yaml files as built-in drills, and if it has code, a function
# add_FOLDER. Both lists are written into one source file, so the binary needs no other.
cmake_path(SET features NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../features)
file(GLOB drills CONFIGURE_DEPENDS ${features}/*/*.yaml)
file(GLOB lists CONFIGURE_DEPENDS ${features}/*/CMakeLists.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${drills})
set(declarations "")
set(statements "")
set(feature_libraries "")
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  string(APPEND declarations "void add_${name}(Registry& registry);\n")
  string(APPEND statements "  add_${name}(registry);\n")
  list(APPEND feature_libraries keelson_tools_drill_features_${name})
endforeach()
foreach(drill IN LISTS drills)
  cmake_path(GET drill STEM name)
  file(READ ${drill} text)
  string(APPEND statements "  registry.drills[\"${name}\"] = R\"drill(${text})drill\";\n")
endforeach()
configure_file(features.cc.in features.cc @ONLY)

keelson_library(SOURCES ${CMAKE_CURRENT_BINARY_DIR}/features.cc
                PUBLIC keelson_tools_drill_engine
                PRIVATE ${feature_libraries} keelson_tools_drill_steps keelson_tools_drill_rehearse
                        keelson_tools_drill_replay keelson_controllers_plane
                        keelson_tools_agent keelson_tools_node keelson_tools_edge keelson_tools_etcd
                        keelson_tools_serve keelson_tools_process keelson_tools_recovery
                        keelson_tools_client keelson_tools_daemon keelson_api_yaml absl::strings
                        CLI11::CLI11 spdlog::spdlog)
