keelson_library(
  PUBLIC keelson_api_recovery keelson_controllers_runtime
  PRIVATE keelson_api_access keelson_api_etcd keelson_api_metrics keelson_api_net keelson_api_rest
          keelson_api_remote keelson_api_yaml absl::strings spdlog::spdlog
          keelson_controllers_node keelson_controllers_shim
          keelson_controllers_autoscaler keelson_controllers_service
          keelson_controllers_agent keelson_controllers_reach
          keelson_controllers_set keelson_controllers_volume_keeper
          keelson_controllers_deletion
          keelson_controllers_edge keelson_controllers_hub
          keelson_api_client keelson_controllers_scheduler
          keelson_controllers_leader
          keelson_controllers_process)
