keelson_library(PUBLIC keelson_tools_drill_engine keelson_api_client
                PRIVATE keelson_api_kubeconfig keelson_api_recovery)
