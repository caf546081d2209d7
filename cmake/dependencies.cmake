# Finds the libraries that Keelson stands on. `tools/packages` lists their Debian packages.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(Protobuf REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(tl-expected CONFIG REQUIRED)
find_package(wslay CONFIG REQUIRED)

# Each of these becomes the target PkgConfig::NAME.
foreach(name IN ITEMS ldns libcrypt libnghttp2 libxxhash re2 rocksdb yaml-0.1)
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${name})
  # Some .pc files choose a language standard for their users.
  get_target_property(options PkgConfig::${name} INTERFACE_COMPILE_OPTIONS)
  if(options)
    list(FILTER options EXCLUDE REGEX "^-std=")
    set_target_properties(PkgConfig::${name} PROPERTIES INTERFACE_COMPILE_OPTIONS "${options}")
  endif()
endforeach()
