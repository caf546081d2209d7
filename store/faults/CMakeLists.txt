keelson_library(PUBLIC keelson_store PRIVATE PkgConfig::rocksdb)
