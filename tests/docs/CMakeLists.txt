keelson_test(LINK keelson_controllers_plane absl::strings PkgConfig::re2)
