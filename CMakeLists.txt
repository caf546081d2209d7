cmake_minimum_required(VERSION 3.25)
project(keelson VERSION 0.2.0 LANGUAGES C CXX)

option(KEELSON_DEVELOP "Build the tests, benchmarks and examples, with warnings as errors"
       ${PROJECT_IS_TOP_LEVEL})
set(KEELSON_SANITIZE "" CACHE STRING "Sanitizers for every target, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)  # Several times as fast, and no concern of a project around this one.
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Inside another project, only what that project links is built.
if(NOT PROJECT_IS_TOP_LEVEL)
  set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
endif()

# Each layer may use only the ones before it.
add_subdirectory(store)
add_subdirectory(watch)
add_subdirectory(api)
add_subdirectory(controllers)
add_subdirectory(tools)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()

if(KEELSON_DEVELOP)
  find_package(GTest CONFIG REQUIRED)
  find_package(benchmark CONFIG REQUIRED)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
