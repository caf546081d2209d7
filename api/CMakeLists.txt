keelson_layer()
