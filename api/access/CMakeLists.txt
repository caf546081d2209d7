keelson_library(PUBLIC keelson_api_auth keelson_api_net keelson_api_resource keelson_store
                PRIVATE keelson_api_kubeconfig keelson_api_proto keelson_api_rest OpenSSL::Crypto absl::flat_hash_map absl::strings
                        absl::time spdlog::spdlog)
