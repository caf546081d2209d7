# What find_package(keelson) reads. The libraries are static, so their users link what they use.
include(${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/keelson-targets.cmake)
