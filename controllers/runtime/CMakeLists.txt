keelson_library(PUBLIC keelson_api_resource nlohmann_json::nlohmann_json absl::function_ref
                PRIVATE keelson_controllers_leader absl::btree absl::flat_hash_map absl::flat_hash_set absl::node_hash_map
                        absl::any_invocable absl::hash absl::strings absl::time spdlog::spdlog)
