# What `cmake --install` and `cpack` lay out: the component `runtime` (the package keelson) and the
# component `development` (keelson-dev).
include(CMakePackageConfigHelpers)

set(share ${CMAKE_INSTALL_DATADIR})
set(package ${PROJECT_SOURCE_DIR}/tools/package)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)

install(TARGETS keelson)
install(FILES ${package}/keelson.service DESTINATION lib/systemd/system)
install(FILES ${package}/keelson.sysusers DESTINATION lib/sysusers.d RENAME keelson.conf)
install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS)

# Installs what `keelson ARGN` prints. A binary for another machine cannot be asked.
function(keelson_install_output file destination)
  set(output ${PROJECT_BINARY_DIR}/share/${file})
  add_custom_command(OUTPUT ${output} DEPENDS keelson COMMAND keelson ${ARGN} > ${output})
  set_property(TARGET keelson_distribution APPEND PROPERTY SOURCES ${output})
  install(FILES ${output} DESTINATION ${destination})
endfunction()

get_property(exported GLOBAL PROPERTY keelson_exported)
add_custom_target(keelson_distribution ALL DEPENDS keelson ${exported})
if(NOT CMAKE_CROSSCOMPILING)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
  keelson_install_output(keelson.1 ${CMAKE_INSTALL_MANDIR}/man1 manual)
  keelson_install_output(keelson ${share}/bash-completion/completions completion bash)
  keelson_install_output(_keelson ${share}/zsh/vendor-completions completion zsh)
  keelson_install_output(keelson.fish ${share}/fish/vendor_completions.d completion fish)
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
set(headers ${CMAKE_INSTALL_INCLUDEDIR}/keelson)
set(config ${CMAKE_INSTALL_LIBDIR}/cmake/keelson)
install(TARGETS ${exported} EXPORT keelson INCLUDES DESTINATION ${headers})
install(DIRECTORY store watch api controllers tools ${PROJECT_BINARY_DIR}/api DESTINATION ${headers}
        FILES_MATCHING PATTERN *.h PATTERN CMakeFiles EXCLUDE PATTERN program EXCLUDE
        PATTERN package EXCLUDE)
install(EXPORT keelson NAMESPACE keelson:: DESTINATION ${config} FILE keelson-targets.cmake)
write_basic_package_version_file(keelson-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/keelson-config.cmake cmake/dependencies.cmake
              ${PROJECT_BINARY_DIR}/keelson-config-version.cmake DESTINATION ${config})

# Only a package owns /etc, whatever the prefix.
install(FILES ${package}/keelson.default DESTINATION /etc/default RENAME keelson
        COMPONENT settings EXCLUDE_FROM_ALL)

cmake_host_system_information(RESULT release QUERY DISTRIB_VERSION_CODENAME)
file(STRINGS tools/packages libraries REGEX "^library(/${release})? ")
string(REGEX REPLACE ";?library[^ ]* | " ", " libraries "${libraries}")

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Keelson project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "key-value store and control plane that can go back in time")
set(CPACK_COMPONENTS_ALL runtime settings development)
set(CPACK_COMPONENT_RUNTIME_GROUP server)
set(CPACK_COMPONENT_SETTINGS_GROUP server)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_SERVER_PACKAGE_NAME keelson)
set(CPACK_DEBIAN_SERVER_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_SERVER_DESCRIPTION
    "Keeps programs running as YAML declares them, stands in for one etcd, and rehearses restores.")
set(CPACK_DEBIAN_SERVER_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS
    "init-system-helpers, systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA
    ${package}/conffiles ${package}/postinst ${package}/prerm ${package}/postrm)
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME keelson-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "Headers, static libraries and the CMake package.")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "pkg-config${libraries}")
include(CPack)
