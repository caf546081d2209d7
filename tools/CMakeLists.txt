keelson_subfolders()
