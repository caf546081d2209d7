cmake_minimum_required(VERSION 3.25)
project(appliance CXX)

# Uses an installed Keelson, or with -DKEELSON_GIT=URL builds it from source.
if(KEELSON_GIT)
  include(FetchContent)
  FetchContent_Declare(keelson GIT_REPOSITORY ${KEELSON_GIT} GIT_TAG HEAD)
  FetchContent_MakeAvailable(keelson)
elseif(NOT TARGET keelson::controllers)
  find_package(keelson 0.2 REQUIRED)
endif()

add_executable(appliance main.cc)
target_link_libraries(appliance PRIVATE keelson::controllers)
add_executable(appliance-drill drill.cc)
target_link_libraries(appliance-drill PRIVATE keelson::drill)
