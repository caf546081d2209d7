keelson_test(LINK keelson_watch)
