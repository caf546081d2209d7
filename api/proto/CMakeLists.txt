file(GLOB protos CONFIGURE_DEPENDS *.proto)
set(generated)
foreach(proto IN LISTS protos)
  cmake_path(GET proto STEM name)
  list(APPEND generated ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb.h)
endforeach()
add_custom_command(OUTPUT ${generated} DEPENDS ${protos}
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} --cpp_out=${PROJECT_BINARY_DIR} ${protos})
add_custom_target(keelson_protos DEPENDS ${generated})
add_dependencies(generated_sources keelson_protos)
# Generated files reuse file-local names.
set_source_files_properties(${generated} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -w)

keelson_library(SOURCES ${generated} PUBLIC keelson_store protobuf::libprotobuf)
add_dependencies(keelson_api_proto keelson_protos)
